"""`LangGraphStore`: memory as a LangGraph `BaseStore`, which is what LangMem's tools write to."""

import asyncio
import operator
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from langchain_core.documents import Document

from ..checks import check_count, check_metadata, check_name
from ..errors import InvalidInputError
from ..memory.client import MemoryClient
from ..memory.facts.history import Fact
from ..memory.manager import MemoryManager
from ..stamps import content_id
from ..stores.vectors import ScopedVectorStore

try:
    from langgraph.store import base
except ImportError as error:
    raise ImportError("LangGraphStore needs LangGraph. In the course's folder: pip install '.[langgraph]'") from error

Namespace = tuple[str, ...]

ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
OPERATORS = ("$eq", "$ne", *ORDERINGS)


class LangGraphStore(base.BaseStore):
    """Keeps each item as a document in its user's own vector store.

    Made from a memory, it serves that one user. Made from a client, it reads the user's id from each namespace.
    """

    def __init__(
        self,
        memory: MemoryManager | MemoryClient,
        fields: Sequence[str] = ("$",),
        *,
        facts: str | None = None,
        user_position: int = 0,
        shared: Sequence[str] = (),
    ) -> None:
        """`fields` are the parts of a value that searches read, as LangGraph paths. "$" is the whole value.

        A namespace that ends in the label `facts` has the user's facts, for reading only. With a client, the label at
        `user_position` is the user's id, and the facts of the `shared` scopes are found too.
        """
        if not isinstance(memory, MemoryManager | MemoryClient):
            raise InvalidInputError(
                f"LangGraphStore needs a MemoryManager or a client, not a {type(memory).__name__}. "
                "Pass open_memory(...) or connect_memory(...)."
            )
        if isinstance(memory, MemoryManager) and (user_position or shared):
            raise InvalidInputError("user_position and shared are for many users. Pass connect_memory(...) with them.")
        self._source = memory
        self._fields = _paths(fields)
        self._facts = None if facts is None else check_name(facts, "facts")
        self._user_position = check_count(user_position, "user_position", 0)
        self._shared = shared

    def batch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        """Run operations. Reads see the items as they were before the batch, and the last put to a key wins."""
        ops = list(ops)
        for op in ops:
            base.validate_op_namespace(op)
        results = [self._read(op) for op in ops]
        self._write({_id(op.namespace, op.key): op for op in ops if isinstance(op, base.PutOp)})
        return results

    async def abatch(self, ops: Iterable[base.Op]) -> list[base.Result]:
        """Run `batch` in a worker thread."""
        return await asyncio.to_thread(self.batch, list(ops))

    def _memory_of(self, namespace: Sequence[str]) -> MemoryManager:
        if isinstance(self._source, MemoryManager):
            return self._source
        if len(namespace) <= self._user_position:
            raise InvalidInputError(
                f"The namespace {tuple(namespace)} names no user, and an operation reaches only one. "
                f"Put the user's id at position {self._user_position}."
            )
        return self._source.user(namespace[self._user_position], self._shared)

    def _is_for_facts(self, namespace: Namespace) -> bool:
        ends_in_the_user = isinstance(self._source, MemoryClient) and len(namespace) == self._user_position + 1
        return namespace[-1:] == (self._facts,) and not ends_in_the_user

    def _documents_of(self, namespace: Sequence[str]) -> ScopedVectorStore:
        return self._memory_of(namespace).stores.get_langgraph_store()

    def _read(self, op: base.Op) -> base.Result:
        match op:
            case base.GetOp() if self._is_for_facts(op.namespace):
                fact = self._memory_of(op.namespace).find(op.key)
                return base.Item(**_fact_fields(fact, op.namespace)) if isinstance(fact, Fact) else None
            case base.GetOp():
                found = self._documents_of(op.namespace).get_by_ids([_id(op.namespace, op.key)])
                return base.Item(**_item_fields(found[0])) if found else None
            case base.SearchOp():
                return self._search_facts(op) if self._is_for_facts(op.namespace_prefix) else self._search(op)
            case base.ListNamespacesOp():
                return self._namespaces(op)
            case base.PutOp() if self._is_for_facts(op.namespace):
                raise InvalidInputError(
                    f"{op.namespace} has facts, which this store only reads. Use memory.remember() or memory.forget()."
                )
            case base.PutOp():
                return None
        raise InvalidInputError(f"Cannot run a {type(op).__name__}. Use GetOp, PutOp, SearchOp or ListNamespacesOp.")

    def _write(self, puts: dict[str, base.PutOp]) -> None:
        """Check every put, and only then store each user's."""
        stores: dict[str, ScopedVectorStore] = {}
        changes: dict[str, dict[str, Document | None]] = defaultdict(dict)  # by user and item; None deletes
        for id, op in puts.items():
            store = self._documents_of(op.namespace)
            stores[store.user_id] = store
            changes[store.user_id][id] = None if op.value is None else self._document(op)
        for user_id, store in stores.items():
            kept = {id: document for id, document in changes[user_id].items() if document is not None}
            for old in store.get_by_ids(list(kept)):
                kept[str(old.id)].metadata["created_at"] = old.metadata["created_at"]
            store.add_documents(list(kept.values()), ids=list(kept))
            store.delete([id for id in changes[user_id] if id not in kept])

    def _document(self, op: base.PutOp) -> Document:
        if not isinstance(op.value, Mapping):
            raise InvalidInputError(f"The value of {op.key!r} must be a dict. Wrap it: {{'content': ...}}.")
        if op.ttl is not None:
            raise InvalidInputError(f"{op.key!r} has a ttl, but items here do not expire. Leave it out.")
        value = check_metadata(op.value)
        now = self._memory_of(op.namespace).stamps.now().isoformat()
        paths = self._fields if op.index is None else _paths(op.index or ())
        text = "\n".join(text for path in paths for text in base.get_text_at_path(value, path)).strip()
        metadata = {
            "namespace": list(op.namespace),
            "within": [_id(op.namespace[:depth]) for depth in range(len(op.namespace) + 1)],  # one for each prefix
            "key": op.key,
            "value": value,
            "indexed": bool(text),
            "created_at": now,
            "updated_at": now,
        }
        return Document(text or "(not indexed)", metadata=metadata)

    def _search(self, op: base.SearchOp) -> list[base.SearchItem]:
        """Return the best matches for the query, and after them what has no score, newest first."""
        store = self._documents_of(op.namespace_prefix)
        within = {"within": _id(op.namespace_prefix)}
        page = _page(op)
        found: list[tuple[Document, float | None]] = []
        if query := (op.query or "").strip():
            depth = store.count() if op.filter else page.stop  # a filter may refuse any number of the best
            ranked = store.rank(query, depth, {**within, "indexed": True}, "vector")
            found += [(document, score) for document, score in ranked if _passes(document, op.filter)]
        if len(found) < page.stop:
            rest = store.documents({**within, "indexed": False} if query else within)
            rest.sort(key=lambda document: document.metadata["updated_at"], reverse=True)
            found += [(document, None) for document in rest if _passes(document, op.filter)]
        return [base.SearchItem(**_item_fields(document), score=score) for document, score in found[page]]

    def _search_facts(self, op: base.SearchOp) -> list[base.SearchItem]:
        """Return the facts that hold now: the best matches first, or with no query, the newest first."""
        memory = self._memory_of(op.namespace_prefix)
        scopes = [memory, *memory.shared]
        page = _page(op)
        scores: dict[str, float] = {}
        if query := (op.query or "").strip():
            depth = sum(scope.facts.store.count() for scope in scopes) if op.filter else page.stop
            scores = {hit.id: hit.score for hit in memory.search(query, "fact", depth)}
            facts = sorted(memory.find_many(scores, shared=True).values(), key=lambda fact: -scores[fact.id])
        else:
            facts = [fact for scope in scopes for fact in scope.facts.all()]
            facts.sort(key=lambda fact: fact.since, reverse=True)
        items = [
            base.SearchItem(**_fact_fields(fact, op.namespace_prefix), score=scores.get(fact.id)) for fact in facts
        ]
        return [item for item in items if _matches(item.value, op.filter or {})][page]

    def _namespaces(self, op: base.ListNamespacesOp) -> list[Namespace]:
        prefix = next((each.path for each in op.match_conditions or () if each.match_type == "prefix"), ())
        has_any_user = "*" in prefix[self._user_position : self._user_position + 1]
        store = self._documents_of(prefix[: self._user_position] if has_any_user else prefix)
        used = {tuple(document.metadata["namespace"]) for document in store.documents()}
        matching = (each for each in used if all(_fits(each, condition) for condition in op.match_conditions or ()))
        return sorted({namespace[: op.max_depth] for namespace in matching})[_page(op)]


def _id(namespace: Namespace, *key: str) -> str:
    return content_id("item", namespace, *key)


def _paths(paths: Sequence[str]) -> list[str]:
    if isinstance(paths, str) or not isinstance(paths, Sequence):
        raise InvalidInputError(f"The fields to index must be a list such as ['content'], not {paths!r}.")
    return list(paths)


def _page(op: base.SearchOp | base.ListNamespacesOp) -> slice:
    start = check_count(op.offset, "offset", 0)
    return slice(start, start + check_count(op.limit, "limit", 0))


def _item_fields(document: Document) -> dict[str, Any]:
    stored = document.metadata
    times = {name: datetime.fromisoformat(stored[name]) for name in ("created_at", "updated_at")}
    return {"namespace": tuple(stored["namespace"]), "key": stored["key"], "value": stored["value"], **times}


def _fact_fields(fact: Fact, namespace: Namespace) -> dict[str, Any]:
    value = {"content": fact.content, "key": fact.key, "type": fact.type, "importance": fact.importance}
    return {"namespace": namespace, "key": fact.id, "value": value, "created_at": fact.since, "updated_at": fact.since}


def _fits(namespace: Namespace, condition: base.MatchCondition) -> bool:
    size = len(condition.path)
    labels = namespace[:size] if condition.match_type == "prefix" else namespace[len(namespace) - size :]
    return len(labels) == size and all(want in ("*", got) for want, got in zip(condition.path, labels, strict=True))


def _passes(document: Document, filter: Mapping[str, Any] | None) -> bool:
    return _matches(document.metadata["value"], filter or {})


def _matches(value: Any, wanted: Any) -> bool:
    """Apply a filter as LangGraph does: a list must be equal, and a nested dict steps into the value."""
    if not isinstance(wanted, Mapping):
        return bool(value == (list(wanted) if isinstance(wanted, tuple) else wanted))
    if any(str(key).startswith("$") for key in wanted):
        return all(_compare(value, name, operand) for name, operand in wanted.items())
    return isinstance(value, dict) and all(_matches(value.get(key), inner) for key, inner in wanted.items())


def _compare(value: Any, name: str, operand: Any) -> bool:
    if name not in OPERATORS:
        raise InvalidInputError(f"Unknown operator {name!r} in a filter. Use one of: {', '.join(OPERATORS)}.")
    if name not in ORDERINGS:
        return bool(value == operand) == (name == "$eq")
    comparable = any(isinstance(value, kind) and isinstance(operand, kind) for kind in (str, (int, float)))
    return comparable and bool(ORDERINGS[name](value, operand))
