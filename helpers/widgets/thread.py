"""What memory holds of one thread. A chat is drawn from this, and drawn again when it changes."""

from collections import defaultdict
from dataclasses import dataclass

from ..memory.checkpoints import Checkpoint, PendingCall
from ..memory.manager import MemoryManager
from ..memory.summary import Summary
from ..memory.tools import ToolLogEntry
from ..retrieval.message import Message


@dataclass(frozen=True)
class StoredThread:
    """A thread's records at one moment."""

    messages: list[Message]
    calls: dict[str | None, list[ToolLogEntry]]  # by the id of the message that they follow, or None if there is none
    summaries: list[Summary]
    unfinished: list[Checkpoint]

    @property
    def pending(self) -> PendingCall | None:
        """The call that waits for approval."""
        return next((turn.pending for turn in reversed(self.unfinished) if turn.pending), None)

    @property
    def can_resume(self) -> bool:
        """Whether the latest message belongs to a turn that has no answer, and that waits for nobody."""
        if not (self.unfinished and self.messages):
            return False
        turn = self.unfinished[-1]
        return turn.status != "waiting" and self.messages[-1].id in turn.message_ids

    @property
    def has_calls_but_no_answer(self) -> bool:
        """Whether the turn that can be resumed has made a call, or been denied one."""
        return self.can_resume and any(id in self.calls for id in self.unfinished[-1].message_ids)


def read_stored_thread(memory: MemoryManager, thread_id: str) -> StoredThread:
    """Read a thread's messages, tool calls, summaries and unfinished turns."""
    messages = memory.conversation.all(thread_id)
    calls = _place_calls(memory, memory.tool_log.all(thread_id), messages)
    return StoredThread(messages, calls, memory.summaries.of_thread(thread_id), memory.checkpoints.all(thread_id))


def _place_calls(
    memory: MemoryManager, calls: list[ToolLogEntry], messages: list[Message]
) -> dict[str | None, list[ToolLogEntry]]:
    """Put each call after the latest message that it was made from. Times cannot tell, as a lesson stops the clock."""
    places = {message.id: place for place, message in enumerate(messages)}
    origins = memory.scope.origins.of([call.id for call in calls])
    placed = defaultdict(list)
    for call in calls:
        before = [id for origin in origins.get(call.id, []) for id in origin.message_ids if id in places]
        if not before:  # a program made this call, outside any turn
            before = [message.id for message in messages if message.created_at <= call.created_at]
        placed[max(before, key=places.__getitem__, default=None)].append(call)
    return dict(placed)
