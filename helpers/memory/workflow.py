"""Workflow memory: how earlier requests were handled, failures included."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import TypeVar

from langchain_core.documents import Document

from ..checks import check_text
from ..errors import InvalidInputError
from ..retrieval.hits import Hit
from ..stamps import content_id
from ..stores.vectors import Row
from ..text import one_line
from .base import VectorMemory
from .origins import Sources
from .sections import Section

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
    retells_messages = True

    @abstractmethod
    def _texts(self, record: R) -> tuple[str, str]:
        """Return the request, and the description that prompts show."""

    def _record(self, document: Document) -> R:
        values = {field.name: document.metadata.get(field.name) for field in fields(self.record_type)}
        values |= {"id": document.id, "created_at": datetime.fromisoformat(document.metadata["created_at"])}
        record: R = self.record_type(**values)
        return record

    def embed(self, records: Sequence[R]) -> list[Row]:
        requests = [self._texts(record)[0] for record in records]
        descriptions = [self._texts(record)[1] for record in records]
        details = [{name: value for name, value in vars(record).items() if name != "id"} for record in records]
        return self.store.embed_rows(descriptions, details, ids=list(map(self.id_of, records)), embed_as=requests)

    def text_of(self, record: R) -> str:
        return f"{self.written_in(record)}\n{self._texts(record)[1]}"  # the description adds words of its own

    def written_in(self, record: R) -> str:
        return super().text_of(record)

    def repeated_by(self, record: R) -> R | None:
        stored = self.find_many([self.id_of(record)]).values()
        return record if any(self.text_of(old) == self.text_of(record) for old in stored) else None


class WorkflowMemory(AttemptMemory[Workflow]):
    """A user's workflows."""

    name = "workflow"
    prefix = "flow"
    record_type = Workflow
    text_fields = ("query", "steps", "outcome")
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
        sources = Sources.of(thread_id, message_ids)
        query = check_text(query, "query")
        steps = [check_text(step, "A step") for step in steps]
        outcome = check_text(outcome, "outcome", blank=True)
        id = content_id(self.prefix, query, steps, bool(success))
        now = self._scope.stamps.now()
        self._scope.save(self, [Workflow(id, query, steps, outcome, bool(success), sources.thread_id, now)], sources)
        return id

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
