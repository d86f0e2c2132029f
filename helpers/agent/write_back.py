"""What a turn stores after the loop: its answer, its workflow, and what was learnt from the user's words."""

from collections.abc import Collection

from ..errors import ForgottenError
from ..memory.learning.extraction import Said
from ..models.calls import describe_call
from ..text import one_line
from .runner import ToolRunner
from .toolbox import trash_with_what_it_forgot
from .turn import Turn


def store_answer(turn: Turn, runner: ToolRunner, answer: str) -> str | None:
    """Store the answer, and return it as it was stored. Returns None if its request has been forgotten meanwhile."""
    memory = turn.memory
    turn.finish_stream(answer)
    try:
        with memory.stores.transaction():
            runner.finish()
            about = {"to": turn.request_id}
            id = memory.write_conversational_memory(
                answer, "assistant", turn.thread_id, metadata=about, sources=turn.sources
            )
            stored = memory.conversation.get(id).content
    except ForgottenError as error:
        turn.warn(f"The answer was not stored: {error}")
        return None
    turn.messages[id] = stored
    turn.emit("answer", answer, turn.llm.replayed, ids=[id])
    return stored


def trash_if_it_forgot(turn: Turn) -> bool:
    """Put a turn that forgot something in the trash with it, since the request may say what it was."""
    for step in turn.steps:
        if trash_with_what_it_forgot(turn.memory, step, list(turn.messages)):
            turn.emit("write", "this turn is in the trash too, with what it forgot")
            return True
    return False


def store_workflow(turn: Turn, outcome: str, success: bool) -> None:
    """Store the turn's steps, as the tool log has them now."""
    memory = turn.memory
    logged = memory.tool_log.find_many([step.log_id for step in turn.steps])
    steps = []
    for entry in (logged[step.log_id] for step in turn.steps if step.log_id in logged):
        call = describe_call(entry.tool, entry.arguments if isinstance(entry.arguments, dict) else {})
        steps.append(one_line(f"{call} failed: {entry.error}" if entry.error else call, 400))
    with turn.as_warning("No workflow was stored"):
        sources = turn.source_ids.plus(
            read=turn.messages | {id: memory.tool_log.text_of(e) for id, e in logged.items()}
        )
        id = memory.write_workflow(turn.query, steps, outcome, success, turn.thread_id, sources)
        turn.emit("write", "workflow" if success else "workflow, as a failure", ids=[id])


def learn(turn: Turn, wanted: Collection[str]) -> None:
    """Learn entities, links and facts from the user's words, and report each."""
    memory = turn.memory
    learnt = memory.learner.learn(turn.llm, said_in(turn), wanted, warn=turn.warn)
    if learnt.entities:
        names = ", ".join(entity.name for entity in learnt.entities)
        turn.emit("write", f"entities: {names}", ids=[entity.id for entity in learnt.entities])
    for fact in learnt.facts:
        earlier = memory.facts.history(fact.id)[-2:-1]
        turn.emit("write", f"fact: {fact.content}" + "".join(f" (was: {old.content})" for old in earlier))
    if learnt.relations:
        turn.emit("write", f"relations: {' '.join(map(str, learnt.relations))}")


def said_in(turn: Turn) -> list[Said]:
    """Return a turn's request, and the user's replies to any questions that the agent asked."""
    memory = turn.memory
    stored = memory.conversation.find_many(list(turn.messages))
    said = [stored[id] for id in turn.messages if id in stored and stored[id].role == "user"]
    if not said or any(message.content != turn.messages[message.id] for message in said):
        raise ForgottenError("The request has been forgotten or edited.")
    return list(map(memory.learner.said_in, said))
