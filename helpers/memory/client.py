"""`connect_memory`: one connection pool and one embedding model for all the users of a service."""

import os
from collections.abc import Sequence
from datetime import tzinfo
from functools import lru_cache
from typing import Self

from langchain_core.embeddings import Embeddings

from ..checks import check_name, check_timezone
from ..errors import InvalidInputError
from ..stamps import Stamps
from ..stores.database import SHARED_SCOPE
from ..stores.vectors import Strategy
from .manager import MemoryManager, check_user_id
from .upgrade import users_of

OPEN_SCOPES = 128  # how many shared scopes are kept open, so that each is checked only once


class MemoryClient:
    """Opens users' memories and shared scopes. Opening one runs no SQL, so do it for each request."""

    def __init__(self, first: MemoryManager) -> None:
        self._first = first  # the others share its database, its tables and its embedding model
        self._open_scope = lru_cache(OPEN_SCOPES)(lambda scope_id: self._open(scope_id, []))

    def user(self, user_id: str, shared: Sequence[str] = (), *, timezone: str | tzinfo | None = None) -> MemoryManager:
        """Open a user's memory. It also searches the `shared` scopes, and cannot change them."""
        if not isinstance(shared, list | tuple):
            raise InvalidInputError(f"shared is {shared!r}. Pass a list of names, such as ['handbook'].")
        memory = self._open(check_user_id(user_id), list(dict.fromkeys(map(self.shared, shared))))
        memory.timezone = check_timezone(timezone or self._first.timezone)
        return memory

    def shared(self, name: str) -> MemoryManager:
        """Open a shared scope, to fill it or change it. No user id can name it."""
        scope_id = SHARED_SCOPE + check_name(name, "A shared scope's name")
        return self._open_scope(check_name(scope_id, "A shared scope's name"))

    def users(self) -> list[str]:
        """Return the ids of the users who have anything stored, in order. Shared scopes are left out."""
        return sorted(user_id for user_id in users_of(self._first.stores) if not user_id.startswith(SHARED_SCOPE))

    def _open(self, user_id: str, shared: list[MemoryManager]) -> MemoryManager:
        first = self._first
        stores = first.stores.for_user(user_id)
        memory = MemoryManager(stores, strategy=first.strategy, stamps=first.stamps, shared=shared)
        memory.learner.worth_learning = first.learner.worth_learning
        memory.owns_database = False
        return memory

    def close(self) -> None:
        """Close the database, for all users."""
        self._first.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"MemoryClient({self._first.stores.database!r})"


def connect_memory(
    database: str | os.PathLike[str] | None = None,
    embeddings: Embeddings | None = None,
    *,
    namespace: str = "",
    strategy: Strategy = "hybrid",
    stamps: Stamps | None = None,
    worth_learning: str | None = None,
) -> MemoryClient:
    """Connect once for all users, with one pool and one embedding model. What is left out comes from the settings."""
    first = MemoryManager.open(
        database,
        embeddings=embeddings,
        namespace=namespace,
        strategy=strategy,
        stamps=stamps,
        worth_learning=worth_learning,
    )
    return MemoryClient(first)
