"""Writing episodes from the agent's own turns."""

from ...text import one_line
from ..extension import Extension, TurnView


class RecordEpisodes(Extension):
    """After each turn that used tools, record the request, how it ended, and what went wrong on the way."""

    def after_turn(self, turn: TurnView, answer: str) -> None:
        if not turn.steps:
            return
        setbacks = [f"{step.name} failed: {one_line(step.error)}" for step in turn.steps if step.error]
        used = ", ".join(dict.fromkeys(step.name for step in turn.steps))
        turn.memory.episodes.write(
            turn.query,
            answer,
            success=not turn.steps[-1].error,
            steps=len(turn.steps),
            summary=" ".join([f"Used {used}.", *setbacks]),
            thread_id=turn.thread_id,
            message_ids=turn.source_ids,
        )
        turn.emit("write", "episode")
