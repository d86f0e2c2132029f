"""A turn's trace as HTML: its summary, and one event at a time."""

import json
from collections.abc import Sequence

from ..agent.prompt import Prompt
from ..agent.results import AgentResult, Event
from ..models.chat import Decision, Json
from ..retrieval.hits import Hit
from ..text import one_line
from .markup import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    PURPLE,
    RED,
    Html,
    card,
    chip,
    colour_of,
    counted,
    dot,
    fold,
    grid,
    heading,
    join,
    muted,
    name_of,
    prose,
    tag,
    verbatim,
)
from .records import ROWS_SHOWN, and_more, hits_html
from .results import marks
from .usage import usage_html

STAGES = {
    "read": ("Read memory", GREEN),
    "compact": ("Compact", PURPLE),
    "model": ("Ask the model", BLUE),
    "decision": ("Decide:", BLUE),
    "aside": ("Not the answer", GREY),
    "tool_call": ("Call", AMBER),
    "tool_result": ("Result", AMBER),
    "answer": ("Store the answer", GREEN),
    "write": ("Store", GREEN),
    "warning": ("Warning", RED),
}
PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Trace: {title}</title>
<body style="font-family:system-ui,sans-serif;max-width:960px;margin:2em auto;padding:0 1em">
<style>:root{{color-scheme:light dark}}</style>
{body}
</body></html>
"""


def title_of(event: Event) -> str:
    """Return a few words that name an event."""
    stage = STAGES[event.kind][0]
    if event.kind == "answer" and not event.details.get("ids"):
        return "Answer"
    if event.kind == "tool_call":
        return f"{stage} {event.details.get('name', '')}"
    if event.kind == "tool_result" and "step" in event.details:
        return f"{'Error from' if event.details['step'].error else 'Result of'} {event.details['step'].name}"
    return f"{stage} {one_line(event.text, 50)}" if event.kind in ("write", "decision") else stage


def event_line(event: Event) -> Html:
    """Return an event's title, with who decided on it, and where in the turn it is."""
    return join(
        dot(STAGES[event.kind][1]),
        tag("b", title_of(event)),
        " ",
        chip("agent-triggered", AMBER) if event.trigger == "agent" else chip("deterministic"),
        chip(f"in the loop, round {event.iteration}", BLUE) if event.iteration else chip("outside the loop"),
        chip("replayed", PURPLE) if event.replayed else None,
    )


def event_details(trace: Sequence[Event], number: int) -> Html:
    """Return all that there is to show of one event of a trace."""
    event = trace[number]
    details = event.details
    prompt = details.get("prompt")
    parts: list[object] = [tag("div", muted(_cost(trace, number)))]
    if event.kind == "read" and prompt:
        parts += [_hits(details.get("hits", {})), heading("The context window"), _budget(prompt)]
    elif event.kind == "model" and prompt:
        parts += [_budget(prompt), _prompt(prompt)]
    elif "decision" in details:
        parts.append(_decision(details["decision"]))
    elif event.kind in ("tool_call", "tool_result"):
        parts.append(verbatim(event.text))
    else:
        parts += [card(prose(event.text), colour=STAGES[event.kind][1]), prompt and usage_html(prompt.demand)]
    ids = [details["step"].log_id] if "step" in details else details.get("ids")
    if ids:
        parts.append(tag("div", muted(f"Written: {', '.join(ids)}")))
    return join(parts)


def _cost(trace: Sequence[Event], number: int) -> str:
    """Return an event's time and tokens. Some announce work, which lasts until the next; others report work done."""
    announces = trace[number].kind in ("model", "compact", "tool_call")
    first = number if announces else number - 1
    start = trace[first] if first >= 0 else Event("read", "")
    end = trace[min(first + 1, len(trace) - 1)]
    cost = f"At {trace[number].seconds:.2f} s"
    if announces or start.kind not in ("model", "compact", "tool_call") or first < 0:
        read = end.usage.input_tokens - start.usage.input_tokens
        written = end.usage.output_tokens - start.usage.output_tokens
        tokens = f"{read:,} tokens in, {written:,} out" if read or written else "no tokens"
        cost += f" · took {end.seconds - start.seconds:.2f} s · {tokens}"
    return cost


def _hits(hits: dict[str, list[Hit]]) -> Html:
    found = [
        join(heading(dot(colour_of(kind)), name_of(kind)), hits_html(each, colour_of(kind), width=160))
        for kind, each in hits.items()
        if each
    ]
    empty = [name_of(kind) for kind, each in hits.items() if not each]
    return join(found, tag("div", muted(f"Nothing found in: {', '.join(empty)}.")) if empty else None)


def _budget(prompt: Prompt) -> Html:
    tools = [chip(tool["function"]["name"], colour_of("toolbox")) for tool in prompt.tools]
    dropped = [
        fold(
            f"{name_of(kind)}: {counted(len(items), 'item')}",
            grid([one_line(item, 200)] for item in items[:ROWS_SHOWN]),
            and_more(len(items)),
        )
        for kind, items in prompt.dropped.items()
    ]
    return join(
        usage_html(prompt.usage),
        heading("Tools offered"),
        tag("div", tools or muted("None.")),
        heading("Dropped or cut by the budget"),
        dropped or muted("Nothing."),
    )


def _prompt(prompt: Prompt) -> Html:
    schemas = fold(tag("b", "The tools' schemas"), _as_json(prompt.tools)) if prompt.tools else None
    return join(tag("div", style="height:8px"), _messages(prompt.messages), schemas)


def _decision(decision: Decision) -> Html:
    hint = join(heading("The harness then added this to the agent's prompt"), verbatim(decision.hint))
    return join(
        tag("div", "The model chose its action in a request of its own, before it wrote the reply."),
        _messages(decision.messages),
        heading("The model's exact reply"),
        verbatim(decision.text),
        hint if decision.hint else None,
    )


def _messages(messages: Sequence[Json]) -> Html:
    return fold(tag("b", f"The exact prompt: {counted(len(messages), 'message')}"), messages_html(messages))


def messages_html(messages: Sequence[Json]) -> Html:
    """Return each message of a prompt, exactly, below its role."""
    return join(
        join(chip(m["role"], GREY), verbatim(m["content"]) if m.get("content") else None, _as_json(m.get("tool_calls")))
        for m in messages
    )


def _as_json(value: object) -> Html | None:
    return verbatim(json.dumps(value, indent=1, ensure_ascii=False)) if value else None


def turn_summary(result: AgentResult) -> Html:
    """Return a turn's question, its marks and its time."""
    seconds = f" · {result.trace[-1].seconds:.1f} s" if result.trace else ""
    return join(tag("div", tag("b", one_line(result.query, 200))), tag("div", marks(result), muted(seconds)))
