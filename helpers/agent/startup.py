"""What to read when a program starts: the work that was left open, and where the conversation had got to."""

from dataclasses import dataclass

from ..memory.checkpoints import Checkpoint
from ..memory.manager import MemoryManager
from ..memory.summary import Summary
from ..memory.tasks import Task
from ..retrieval.message import Message
from ..text import one_line

LAST_MESSAGES = 4


@dataclass(frozen=True)
class StartUp:
    """What is left from earlier."""

    tasks: list[Task]  # the open ones
    unfinished: list[Checkpoint]  # turns that `agent.resume` can go on with
    thread_id: str | None  # None if the user has no thread yet
    summaries: list[Summary]  # of that thread
    messages: list[Message]  # its latest

    def __str__(self) -> str:
        lines = [f"Open task: {one_line(task.description)}" for task in self.tasks]
        for turn in self.unfinished:
            state = f"waiting to hear: {one_line(turn.question)}" if turn.question else turn.status
            lines.append(f"Unfinished in {turn.thread_id!r}: {one_line(turn.query)} ({state})")
        lines += [f"Earlier in {self.thread_id!r}: {summary.description}" for summary in self.summaries[-1:]]
        lines += [f"Last in {self.thread_id!r}, {m.speaker}: {one_line(m.content)}" for m in self.messages]
        return "\n".join(lines) or "Nothing is left from earlier."


def start_up(memory: MemoryManager, thread_id: str | None = None) -> StartUp:
    """Return open tasks, unfinished turns, and the end of a thread: by default, of the one that was last active."""
    if thread_id is None:
        thread_id = next(reversed(memory.conversation.threads()), None)
    summaries = memory.summaries.of_thread(thread_id) if thread_id else []
    messages = memory.conversation.recent(thread_id, LAST_MESSAGES) if thread_id else []
    return StartUp(memory.tasks.open(), memory.checkpoints.all(), thread_id, summaries, messages)
