"""The tool with which a model forgets. A model can be misled, so what it forgets can be restored."""

from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from ..errors import ToolError
from ..memory.full import MemoryManager
from ..memory.trash import KEPT_FOR

MemoryId = Annotated[str, Field(pattern=r"^(msg|doc|ent|flow|fact|epi)_[0-9a-f]{16}$")]


def forgetting_tools(memory: MemoryManager) -> list[Callable[..., str]]:
    """Return `forget_memory`, for one user's memory."""

    def forget_memory(memory_id: MemoryId) -> str:
        """Forget or delete one memory. Use it only when the user asks, after search_memory has given the id.

        For requests like "Erase what I said about my address." or "Forget that I like jazz."

        Args:
            memory_id: An id from search_memory.
        """
        if memory.trash.put(memory_id):
            return f"Forgot {memory_id}. It can be restored from the trash for {KEPT_FOR.days} days."
        if memory.find(memory_id):
            raise ToolError(f"{memory_id} is shared with other users, so it cannot be forgotten from here.")
        raise ToolError(f"There is no memory {memory_id}. Find the id with search_memory.")

    return [forget_memory]
