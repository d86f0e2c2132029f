"""`memory.learn`: working through the user's messages that have not been learnt from, the oldest first."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

from sqlalchemy import select

from ..errors import ForgottenError, ModelError
from ..models.chat import ChatModel, ModelWrapper, Reply, Request, Usage
from ..retrieval.message import Message
from ..stores.tables import batches
from .conversation import ConversationMemory
from .entities.record import Entity
from .facts.history import Fact
from .learning.learner import LEARNT, Learner
from .scope import Scope

logger = logging.getLogger(__name__)

MESSAGES_IN_A_CALL = 4
LONGEST_BATCH = 4000  # tokens, which is what the extractor reads at most


@dataclass
class LearningReport:
    """What `memory.learn` has done so far, and what that has cost."""

    total: int = 0  # the messages that were waiting
    done: int = 0
    facts: list[Fact] = field(default_factory=list)  # those that are new
    entities: list[Entity] = field(default_factory=list)
    calls: int = 0  # to the model
    usage: Usage = field(default_factory=Usage)
    other_speakers: list[str] = field(default_factory=list)  # in group chats. Their messages were not read.

    def __str__(self) -> str:
        text = (
            f"Read {self.done:,} of {self.total:,} messages. Facts: {len(self.facts):,}. "
            f"Entities: {len(self.entities):,}. Model calls: {self.calls:,}. Tokens: {self.usage.total_tokens:,}."
        )
        others = f" The messages of {', '.join(self.other_speakers[:10])} were left. If one is the user, pass speaker=."
        return text + others if self.other_speakers else text


class _CountedModel(ModelWrapper):
    def __init__(self, inner: ChatModel, report: LearningReport) -> None:
        super().__init__(inner)
        self._report = report

    def send(self, request: Request) -> Reply:
        reply = self.inner.send(request)
        self._report.calls += 1
        self._report.usage += reply.usage
        return reply


class Backlog:
    """Finds one user's messages that wait to be learnt from. Each is marked once its facts are stored."""

    def __init__(self, scope: Scope, conversation: ConversationMemory, learner: Learner) -> None:
        self._scope = scope
        self._conversation = conversation
        self._learner = learner

    def learn(
        self,
        llm: ChatModel,
        thread_id: str | None = None,
        speaker: str | None = None,
        progress: Callable[[LearningReport], object] | None = None,
        only: Sequence[str] | None = None,
    ) -> LearningReport:
        """Learn from all that waits, or from `only` these messages, which the user has just sent."""
        report = LearningReport()
        waiting = self._waiting(thread_id) if only is None else self._messages(self.unlearnt(only))
        own, report.other_speakers = self._split_by_speaker(waiting, speaker, is_live=only is not None)
        report.total = len(own)
        counted = _CountedModel(llm, report)
        for batch in _batches(own, llm):
            try:
                self._learn_from([message.id for message in batch], counted, report)
            except ModelError as error:
                failure = f"The messages are stored, but learning stopped at {batch[0].id}: {error}"
                raise type(error)(f"{failure} The same call goes on from there. {report}") from None
            report.done += len(batch)
            if progress:
                progress(report)
        if report.total:
            logger.info("Learnt %s from %d messages", [each.id for each in report.facts + report.entities], report.done)
        return report

    def unlearnt(self, ids: Sequence[str]) -> list[str]:
        """Return those of these messages that are still stored, and have not been learnt from."""
        marked = self._scope.origins.of(LEARNT + id for id in ids)
        stored = self._conversation.find_many([id for id in ids if LEARNT + id not in marked])
        return [id for id in ids if id in stored and not stored[id].is_withheld]

    def _learn_from(self, ids: list[str], llm: ChatModel, report: LearningReport) -> None:
        """Read the messages again first. Meanwhile they may have been forgotten, or learnt by another process."""
        while messages := self._messages(self.unlearnt(ids)):
            try:
                learnt = self._learner.learn(llm, list(map(self._learner.said_in, messages)), ["facts", "entities"])
            except ForgottenError:
                if self._messages(self.unlearnt(ids)) == messages:
                    raise
                continue
            report.facts += learnt.facts
            report.entities = list({each.id: each for each in [*report.entities, *learnt.entities]}.values())
            return

    def _messages(self, ids: Sequence[str]) -> list[Message]:
        found = self._conversation.find_many(ids)
        return [found[id] for id in ids if id in found and not found[id].is_withheld]

    def _waiting(self, thread_id: str | None) -> list[Message]:
        message = self._conversation.table.c
        origin = self._scope.stores.get_tables()["origin"].c
        mark = select(origin.seq).where(origin.user_id == message.user_id, origin.record_id == LEARNT + message.id)
        waiting = select(message.id).where(
            message.user_id == self._scope.user_id, message.role == "user", ~mark.exists()
        )
        if thread_id is not None:
            waiting = waiting.where(message.thread_id == thread_id)
        rows = self._scope.stores.database.query(waiting.order_by(message.timestamp, message.seq))
        return self._messages([row["id"] for row in rows])

    def _split_by_speaker(
        self, messages: list[Message], speaker: str | None, is_live: bool
    ) -> tuple[list[Message], list[str]]:
        """Return the user's own messages, and the names of the others. In a group chat, all have the role "user"."""
        own_names = {name.casefold() for name in (speaker, self._scope.user_id) if name}
        voices = self._voices({message.thread_id for message in messages})
        own = []
        others: dict[str, None] = {}
        for message in messages:
            names = {name for role, name in voices[message.thread_id] if role == "user"}
            has_assistant = is_live or any(role == "assistant" for role, _ in voices[message.thread_id])
            if message.name is None:
                is_own = has_assistant or names == {None}
            else:
                is_alone = has_assistant and names == {message.name} and speaker is None
                is_own = is_alone or message.name.casefold() in own_names
            if is_own:
                own.append(message)
            else:
                others[message.name or "(no name)"] = None
        return own, list(others)

    def _voices(self, thread_ids: Collection[str]) -> dict[str, set[tuple[str, str | None]]]:
        """Return the role and the name of everybody who speaks in each of these threads."""
        c = self._conversation.table.c
        voices = defaultdict(set)
        for some in batches(thread_ids):
            mine = (c.user_id == self._scope.user_id, c.thread_id.in_(some))
            for row in self._scope.stores.database.query(select(c.thread_id, c.role, c.name).distinct().where(*mine)):
                voices[row["thread_id"]].add((row["role"], row["name"]))
        return voices


def _batches(messages: Sequence[Message], llm: ChatModel) -> Iterator[list[Message]]:
    """Group neighbours of one thread. The extractor gives each an equal share of its room, and none may be cut."""
    room = min(llm.prompt_room // 3, LONGEST_BATCH)
    batch: list[Message] = []
    longest = 0
    for message in messages:
        tokens = llm.count_tokens(message.content[: 20 * room])
        fits = len(batch) < MESSAGES_IN_A_CALL and max(longest, tokens) * (len(batch) + 1) <= room
        if batch and not (fits and message.thread_id == batch[0].thread_id):
            yield batch
            batch = []
            longest = 0
        batch.append(message)
        longest = max(longest, tokens)
    if batch:
        yield batch
