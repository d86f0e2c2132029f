"""Episodic memory: what happened when a task was tried, recalled when a similar one comes up."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from ..checks import check_count, check_name, check_text
from ..errors import InvalidInputError
from ..retrieval.hits import Hit
from ..stamps import content_id
from ..text import one_line
from .origins import Sources
from .sections import Section
from .workflow import AttemptMemory

GENERAL = "general"  # the topic that the agent's own prompt draws on
MIN_EPISODE_COSINE = 0.4  # below this, an episode is not worth a place in a prompt


@dataclass(frozen=True)
class Episode:
    """One attempt at a task, and what it taught."""

    id: str
    task: str
    outcome: str
    success: bool
    steps: int
    summary: str  # what happened, or what to do differently
    topic: str  # keeps one application's episodes apart from another's
    thread_id: str | None
    created_at: datetime


class EpisodeMemory(AttemptMemory[Episode]):
    """A user's episodes."""

    name = "episode"
    prefix = "epi"
    record_type = Episode
    text_fields = ("task", "outcome", "summary")
    place = 70

    def write(
        self,
        task: str,
        outcome: str,
        success: bool = True,
        steps: int = 0,
        summary: str = "",
        *,
        topic: str = GENERAL,
        thread_id: str | None = None,
        message_ids: Sequence[str] = (),
        sources: Sequence[str] = (),
    ) -> str:
        """Record an attempt at a task. The same task, outcome and success in one topic replace the earlier record.

        It is forgotten along with its thread, any of its messages, or any of the other records in `sources`.
        """
        made_from = Sources.of(thread_id, message_ids).plus(sources)
        topic = check_name(topic, "topic")
        task = check_text(task, "task")
        outcome = check_text(outcome, "outcome", blank=True)
        episode = Episode(
            id=content_id(self.prefix, topic, task, outcome, _check_success(success)),
            task=task,
            outcome=outcome,
            success=bool(success),
            steps=check_count(steps, "steps", 0),
            summary=check_text(summary, "summary", blank=True),
            topic=topic,
            thread_id=made_from.thread_id,
            created_at=self._scope.stamps.now(),
        )
        self._scope.save(self, [episode], made_from)
        return episode.id

    def update(
        self, id: str, outcome: str | None = None, success: bool | None = None, summary: str | None = None
    ) -> Episode:
        """Correct how an attempt turned out, or what it taught."""
        return self._edit(
            id,
            outcome=None if outcome is None else check_text(outcome, "outcome", blank=True),
            success=None if success is None else _check_success(success),
            summary=None if summary is None else check_text(summary, "summary", blank=True),
        )

    def recall(self, query: str, k: int = 2, topic: str = GENERAL) -> list[Hit]:
        """Search on behalf of a prompt: only episodes of one topic whose task is similar enough."""
        hits = self.search(query, k, {"topic": topic}, "vector")
        return [hit for hit in hits if hit.score >= self._scope.floor(MIN_EPISODE_COSINE)]

    def section(self, hits: Sequence[Hit]) -> Section:
        """Format episodes for a prompt."""
        return self._section(
            "Episode memory", "What happened when similar tasks were tried before. Learn from it.", hits
        )

    def _texts(self, record: Episode) -> tuple[str, str]:
        steps = f" after {record.steps} step{'s' if record.steps > 1 else ''}" if record.steps else ""
        verdict = f"{'Succeeded' if record.success else 'Failed'}{steps}: {one_line(record.outcome, 200)}"
        lines = [f"Task: {one_line(record.task, 300)}", verdict, one_line(record.summary, 300)]
        return record.task, "\n".join(filter(None, lines))


def _check_success(success: object) -> bool:
    if success not in (True, False):  # the text "no" would count as true
        raise InvalidInputError(f"success is {success!r}. Use True or False, and put the words in outcome.")
    return bool(success)
