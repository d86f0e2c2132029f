"""`MemorySession`: one thread of a user's memory, as a session of the OpenAI Agents SDK."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..errors import InvalidInputError
from ..memory.adding.items import SAID, Item, items_in
from ..memory.adding.replaying import Replayed, replay
from ..memory.adding.writer import NO_RESULT, Seen
from ..memory.manager import MemoryManager
from ..waiting import in_worker_thread
from .bridge import Bridge, check_memory, tools_of

try:
    from agents import FunctionTool, RunConfig, SessionSettings
    from agents.memory.session import await_session_mutation
    from agents.memory.session_settings import resolve_session_limit
    from agents.run_config import CallModelData, ModelInputData
    from agents.tool_context import ToolContext
except ImportError as error:
    raise ImportError("MemorySession needs the Agents SDK. In the course's folder: pip install '.[agents]'") from error


class MemorySession:
    """Keeps an agent's history in memory. With `llm`, it learns after each answer.

    Give `tools` to the agent, and `run_config` to the runner, which then puts what memory recalls in each prompt.
    """

    def __init__(
        self,
        memory: MemoryManager,
        thread_id: str,
        llm: Any = None,
        *,
        model: str | None = None,
        max_tokens: int = 2000,
        session_settings: SessionSettings | None = None,
    ) -> None:
        self.session_id = check_memory(memory, thread_id)
        self.session_settings = session_settings
        self.memory = memory
        self._bridge = Bridge(llm, model, max_tokens)
        self._seen = Seen()  # by the model, in the turn that is running

    # The SDK's Session

    async def get_items(self, limit: int | None = None) -> list[Any]:
        """Return the history, or its latest `limit` items, without whatever has been forgotten."""
        limit = resolve_session_limit(limit, self.session_settings)
        if limit is not None and limit <= 0:
            return []
        replayed = await in_worker_thread(self._replay, limit)
        return [each.item for each in replayed[-limit if limit else 0 :]]

    async def add_items(self, items: list[Any]) -> None:
        """Append items to the history."""
        await await_session_mutation(in_worker_thread(self._add, items))

    async def pop_item(self) -> Any:
        """Put the latest item in the trash, with what was learnt from it. Returns it, or None if there is none."""
        return await await_session_mutation(in_worker_thread(self._pop))

    async def clear_session(self) -> None:
        """Put the whole thread in the trash, with what was learnt only from it."""
        await await_session_mutation(in_worker_thread(self._clear))

    # Recall and tools

    @property
    def run_config(self) -> RunConfig:
        """A configuration that adds recall. In one of your own, set `call_model_input_filter=session.recall`."""
        return RunConfig(call_model_input_filter=self.recall)

    async def recall(self, data: CallModelData[Any]) -> ModelInputData:
        """Add what memory has on the latest request to the instructions of one model call."""
        given = data.model_data
        said: list[Any] = [item for item in given.input if item.get("role") in SAID]
        request = [item for item in said if item["role"] == "user"][-1:]
        query = "\n".join(part.text for item in request for part in items_in(item, 1))
        text, shown = await in_worker_thread(self._bridge.recall, self.memory, self.session_id, query, len(said))
        self._seen.shown = {**(self._seen.shown or {}), **shown}
        return ModelInputData(given.input, "\n\n".join(filter(None, [given.instructions, text])) or None)

    @property
    def tools(self) -> list[Any]:
        """The tools with which the model searches, stores and forgets."""
        schemas = [tool.schema["function"] for tool in tools_of(self.memory)]
        return [
            FunctionTool(
                each["name"], each["description"], each["parameters"], self._run_tool, strict_json_schema=False
            )
            for each in schemas
        ]

    async def _run_tool(self, context: ToolContext[Any], arguments: str) -> str:
        call = (self.memory, self.session_id, context.tool_name, arguments, self._seen.shown or {})
        result, self._seen.quoted[context.tool_call_id] = await in_worker_thread(self._bridge.run_tool, *call)
        return result

    # In a worker thread

    def _replay(self, limit: int | None) -> list[Replayed]:
        self.memory.expire_due()
        with self.memory.stores.snapshot():
            ledger, _ = self.memory.adder.ledgers.read(self.session_id)
            return replay(self.memory.scope, ledger.entries, limit)

    def _add(self, given: list[Any]) -> None:
        items = [item for number, each in enumerate(given, 1) for item in _items_in(each, number)]
        originals = {number: each for number, each in enumerate(given, 1) if not _is_plain(each)}
        batch = self._bridge.batch(items, mode="new", seen=self._seen, originals=originals)
        added = self.memory.adder.add(batch, self.session_id)
        if items and items[-1].kind == "assistant":
            self._seen = Seen()
            self._bridge.end_turn(self.memory, self.session_id, added.to_learn)

    def _pop(self) -> Any:
        memory = self.memory
        with memory.stores.transaction():
            if not (replayed := self._replay(1)):
                return None
            item, entries = replayed[-1]
            if entries[0].kind == "result":  # its call stays, and waits again
                call = memory.tool_log.get(str(entries[0].record_id))
                memory.scope.save(memory.tool_log, [replace(call, result="", status="error", error=NO_RESULT)])
            memory.adder.put_in_trash(entries)
            copies = [entry.original_id for entry in entries if entry.original_id]
            memory.forgetting.delete(copies)
            memory.scope.unlink(copies)
            ledger, _ = memory.adder.ledgers.read(self.session_id)
            ledger.entries = [entry for entry in ledger.entries if entry not in entries]
            memory.adder.ledgers.write(self.session_id, ledger)
            return item

    def _clear(self) -> None:
        adder = self.memory.adder
        with self.memory.stores.transaction():
            ledger, _ = adder.ledgers.read(self.session_id)
            adder.put_in_trash(ledger.entries)
            adder.ledgers.write(self.session_id, replace(ledger, entries=[]))


def _items_in(given: Any, number: int) -> list[Item]:
    """The SDK has many kinds of item. One that memory has no record for is still kept, as a copy."""
    is_unknown = isinstance(given, Mapping) and "role" not in given and "type" in given
    try:
        return items_in(given, number) or [Item("other", "", number=number)]
    except InvalidInputError:
        if not is_unknown:
            raise
        return [Item("other", "", number=number)]


def _is_plain(item: Any) -> bool:
    """Say whether a message's own record has all that there is to it."""
    is_only_text = isinstance(item, Mapping) and item.keys() == {"role", "content"} and isinstance(item["content"], str)
    return is_only_text and item["role"] in SAID and bool(item["content"].strip())
