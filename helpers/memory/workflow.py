"""Workflow memory: how earlier requests were handled, failures included."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any, TypeVar

from langchain_core.documents import Document

from ..checks import check_text
from ..errors import InvalidInputError
from ..stamps import content_id
from ..stores.vectors import Row
from ..text import one_line
from .base import Hit, Section, VectorMemory
from .origins import Origin, words_of

R = TypeVar("R")


@dataclass(frozen=True)
class Workflow:
    """The steps that one request took, and how it ended."""

    id: str
    query: str
    steps: list[str]
    outcome: str
    success: bool
    thread_id: str | None
    created_at: datetime

    @property
    def tools(self) -> list[str]:
        """The name of each step's tool."""
        return [step.partition("(")[0] for step in self.steps]


class AttemptMemory(VectorMemory[R]):
    """Records of past attempts. Only the request is embedded, as an attempt is wanted when a similar one comes in."""

    time_key = "created_at"

    @abstractmethod
    def _texts(self, record: R) -> tuple[str, str]:
        """Return the request, and the description that prompts show."""

    def _record(self, document: Document) -> R:
        values = {field.name: document.metadata.get(field.name) for field in fields(self.record_type)}
        values |= {"id": document.id, "created_at": datetime.fromisoformat(document.metadata["created_at"])}
        record: R = self.record_type(**values)
        return record

    def put(self, record: R) -> R:
        self.store.add_rows([self._embed(record)])
        return record

    def _write(self, record: R, origin: Origin) -> str:
        """Store an attempt. A repeat adds its origin. One that replaces other words takes over from their origins."""
        row = self._embed(record)
        with self._memory.stores.transaction():
            if [words_of(old) for old in self.find_many([row.id]).values()] == [words_of(record)]:
                self._memory.origins.add([row.id], origin)
            else:
                self._memory.origins.replace(row.id, origin)
            self.store.add_rows([row])
        return row.id

    def _edit(self, id: str, **changes: Any) -> R:
        with self._memory.forgetting.erasing():
            old: Any = self.get(id)
            self._memory.forgetting.forget_derived([id], keep_messages=True)
            return self.put(replace(old, **{name: value for name, value in changes.items() if value is not None}))

    def _embed(self, record: R) -> Row:
        request, description = self._texts(record)
        about = dict(vars(record))
        id = about.pop("id")
        return self.store.embed_rows([description], [about], ids=[id], embed_as=[request])[0]


class WorkflowMemory(AttemptMemory[Workflow]):
    """A user's workflows."""

    name = "workflow"
    prefix = "flow"
    record_type = Workflow
    in_prompts = "Workflow memory shows the steps that similar requests took."
    place = 80

    def write(
        self,
        query: str,
        steps: Sequence[str],
        outcome: str,
        success: bool = True,
        thread_id: str | None = None,
        message_ids: Sequence[str] = (),
    ) -> str:
        """Record a run. The same request with the same steps and the same success replaces the earlier record."""
        if not isinstance(steps, list | tuple):
            raise InvalidInputError(f"steps must be a list of strings, not {type(steps).__name__}. Give one a step.")
        origin = Origin.of(thread_id, message_ids)
        query = check_text(query, "query")
        steps = [check_text(step, "A step") for step in steps]
        outcome = check_text(outcome, "outcome", blank=True)
        id = content_id(self.prefix, query, steps, bool(success))
        now = self._memory.stamps.now()
        return self._write(Workflow(id, query, steps, outcome, bool(success), origin.thread_id, now), origin)

    def update(self, id: str, outcome: str | None = None, success: bool | None = None) -> Workflow:
        """Correct how a run turned out."""
        outcome = None if outcome is None else check_text(outcome, "outcome", blank=True)
        return self._edit(id, outcome=outcome, success=None if success is None else bool(success))

    def section(self, hits: Sequence[Hit]) -> Section:
        """Format workflows for a prompt."""
        guide = "How similar requests were handled before. Reuse steps that succeeded, and avoid those that failed."
        return self._section("Workflow memory", guide, hits)

    def _texts(self, record: Workflow) -> tuple[str, str]:
        steps = " -> ".join(one_line(step, 200) for step in record.steps) or "none"
        verdict = f"{'Succeeded' if record.success else 'Failed'}: {one_line(record.outcome, 160)}"
        return record.query, f"Request: {one_line(record.query, 300)}\nSteps: {steps}\n{verdict}"
