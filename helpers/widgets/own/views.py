"""A turn of your own agent as HTML: in brief beside the chat, and in steps for the trace."""

import json
from collections.abc import Sequence

from ...agent.prompt import calculate_context_usage
from ...models.chat import Json
from ...text import estimate_tokens, one_line
from ...views.markup import (
    AMBER,
    BLUE,
    GREEN,
    PURPLE,
    RED,
    Html,
    card,
    chip,
    colour_of,
    counted,
    dot,
    fold,
    heading,
    join,
    muted,
    name_of,
    prose,
    tag,
    verbatim,
)
from ...views.records import and_more
from ...views.trace import messages_html
from ...views.usage import usage_html
from ..changes import COLOURS
from ..steps import TraceStep, TraceView
from .reasons import Reason
from .storage import Record
from .turn import NO_ANSWER, Reading, Request, Turn

IN_BRIEF = 2  # records of each sort that are listed beside the chat; the others are folded
IN_TRACE = 8
FOLDED = 10
GET_ANSWERS = join("For answers, run ", tag("code", "python course.py model"), ", or put OPENAI_API_KEY in .env.")
NEEDS_A_MODEL = "Whatever a model would select, extract, summarise or store with a tool is missing from this turn."


def marks(turn: Turn) -> Html:
    """Return how an answer came about: from a recording or not, and with which tools."""
    return join(
        chip("replayed", PURPLE) if turn.replayed else None,
        chip("no model", AMBER) if turn.no_model else None,
        (chip(call["function"]["name"], AMBER) for request in turn.requests for call in _calls(request)),
    )


def no_model_html(turn: Turn) -> Html | None:
    """Return one line on how to get answers, if the turn lacked a model."""
    if turn.no_model is None:
        return None
    what = "A request after the answer had no model. " if turn.answer else "No model answered. "
    more = fold(muted("What that leaves out, and why"), prose(muted(NEEDS_A_MODEL, " ", turn.no_model.next_step)))
    return card(what, GET_ANSWERS, more, colour=AMBER)


def brief_html(turn: Turn) -> Html:
    """Return what a turn stored, recalled and sent, and why."""
    reasons = [reason for reason in turn.reading.reasons if reason.record.kind != "toolbox"]
    return join(
        heading("Stored"),
        _changes(turn, IN_BRIEF, width=70),
        _reasons(reasons, IN_BRIEF, width=110),
        heading("Would be sent" if turn.answer is None else "Sent"),
        _sizes(turn.reading, turn.window),
        _parts(turn.reading),
    )


def view_of_turn(turn: Turn) -> TraceView:
    """Return a turn as the steps of a trace."""
    steps = []
    for step in turn.steps:
        if isinstance(step, Reading):
            details = join(_reasons(step.reasons, IN_TRACE, 300), heading("The parts of the prompt"))
            steps.append(_step("Read memory", GREEN, details, _sizes(step, turn.window), _parts(step)))
        else:
            steps.append(_request_step(step, turn))
            steps += [_call_step(call, step, turn) for call in _calls(step)]
    steps.append(_step("Write memory", GREEN, _changes(turn, IN_TRACE, 300)))
    summary = join(tag("div", tag("b", one_line(turn.query, 200))), tag("div", marks(turn)))
    answer = join(turn.answer and card(prose(turn.answer), colour=BLUE), no_model_html(turn))
    return TraceView(turn.query, summary, answer, steps, {record.id for record in turn.quoted})


def _step(title: str, colour: str, *details: object, mark: Html | None = None) -> TraceStep:
    return TraceStep(title, join(dot(colour), tag("b", title), " ", mark), join(details))


def _request_step(request: Request, turn: Turn) -> TraceStep:
    names = [chip(tool["function"]["name"], colour_of("toolbox")) for tool in request.tools]
    schemas = fold(muted("Their schemas"), verbatim(json.dumps(request.tools, indent=1, ensure_ascii=False)))
    tools = join(heading("Tools offered"), tag("div", names), schemas) if names else None
    prompt = join(
        heading(f"The exact prompt: {counted(len(request.messages), 'message')}"), messages_html(request.messages)
    )
    if request.reply is None:
        return _step("Ask the model", BLUE, no_model_html(turn), prompt, tools, mark=chip("not answered", AMBER))
    reply = messages_html([request.reply]) if request.reply else muted("It was streamed, so it is not shown here.")
    mark = chip("replayed", PURPLE) if request.replayed else None
    return _step("Ask the model", BLUE, prompt, tools, heading("The reply"), reply, mark=mark)


def _call_step(call: Json, request: Request, turn: Turn) -> TraceStep:
    """Return a tool call with its result, which is in the next request that quotes the reply."""
    name = call["function"]["name"]
    position = next(n for n, each in enumerate(turn.requests) if each is request)
    added = [message for later in turn.requests[position + 1 :] for message in later.messages[len(request.messages) :]]
    result = next((each["content"] for each in added if each.get("tool_call_id") == call["id"]), None)
    return _step(
        f"Call {name}",
        AMBER,
        verbatim(f"{name}({call['function']['arguments']})"),
        heading("The result, as the model was shown it"),
        muted("The model was not asked again.") if result is None else verbatim(result),
        mark=chip("agent-triggered", AMBER),
    )


def _calls(request: Request) -> list[Json]:
    return list((request.reply or {}).get("tool_calls", ()))


def _changes(turn: Turn, most: int, width: int) -> Html:
    """List what was written. The words of a removed record are left out, as they have been forgotten."""
    changes = [(action, record) for action, record in turn.changes if record.text != NO_ANSWER]
    changes.sort(key=lambda change: (change[0] != "added", change[1].fields.get("role") == "assistant"))
    lines = [
        _line(
            record,
            None if action == "added" else chip(action, COLOURS[action]),
            muted(record.id) if action == "removed" else one_line(record.text, width),
        )
        for action, record in changes
    ]
    return _first(lines, most) or muted("Nothing.")


def _reasons(reasons: Sequence[Reason], most: int, width: int) -> Html:
    def line(reason: Reason) -> Html:
        edge = f"border-left:3px solid {GREEN if reason.is_recalled else RED};padding-left:8px;margin:4px 0"
        return tag("div", _line(reason.record, one_line(reason.record.text, width)), muted(reason.why), style=edge)

    recalled = [line(reason) for reason in reasons if reason.is_recalled]
    left_out = [line(reason) for reason in reasons if not reason.is_recalled]
    return join(
        heading("Recalled"),
        _first(recalled, most) or muted("Nothing."),
        join(heading("Not recalled"), _first(left_out, most // 2)) if left_out else None,
    )


def _first(lines: list[Html], most: int) -> Html:
    """Return the first lines, and a fold that has the next ones."""
    rest = lines[most:]
    more = fold(muted(f"{len(rest):,} more"), rest[:FOLDED], and_more(len(rest), FOLDED)) if rest else None
    return join(lines[:most], more)


def _line(record: Record, *content: object) -> Html:
    return tag("div", chip(name_of(record.kind), colour_of(record.kind)), content, style="margin:2px 0")


def _sizes(reading: Reading, window: int | None) -> Html:
    if window:
        return usage_html(calculate_context_usage(reading.parts, window))
    return tag("div", f"About {counted(sum(map(estimate_tokens, reading.parts.values())), 'token')}")


def _parts(reading: Reading) -> Html:
    return join(
        fold(
            join(dot(colour_of(name)), name_of(name), muted(f" {counted(estimate_tokens(text), 'token')}")),
            verbatim(text),
        )
        for name, text in reading.parts.items()
        if text
    )
