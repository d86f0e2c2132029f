"""The context window: how full it is, each kind of memory's share, and how a prompt is made to fit it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..checks import check_count, check_text
from ..errors import ContextOverflowError
from ..memory.base import Section, bullet
from ..models.chat import ChatModel, Json
from ..text import TokenCounter, escape_for_prompt, estimate_tokens, truncate_to_tokens

COMPACT_AT = 80  # percent of the window

# The most that each kind may take, in the order in which room is handed out. The conversation gets what is left.
BUDGETS = {"toolbox": 0.25, "summary": 0.07, "knowledge_base": 0.18, "entity": 0.05, "workflow": 0.05}
OTHER_BUDGET = 0.12  # for each further kind, such as facts, tasks or an extension's

# The searches together get this share of the window. Within it, each kind has a first claim on a share of its own.
RECALL_SHARE = 0.25
FIRST_CLAIMS = {"fact": 0.3, "tool_log": 0.2, "knowledge_base": 0.25, "earlier": 0.15}
OTHER_CLAIM = 0.05

MAX_TOOLS = 128  # OpenAI's limit for one request
CUT = " [cut to fit]"


# Usage


@dataclass(frozen=True)
class ContextUsage:
    """How many tokens a context takes, against the size of the window."""

    parts: dict[str, int]  # tokens, by what they are spent on
    window: int

    @property
    def tokens(self) -> int:
        return sum(self.parts.values())

    @property
    def percent(self) -> float:
        return 100 * self.tokens / self.window

    @property
    def needs_compaction(self) -> bool:
        return self.percent >= COMPACT_AT

    def __str__(self) -> str:
        return f"{self.tokens:,} of {self.window:,} tokens ({self.percent:.0f}%)"


def calculate_context_usage(
    context: str | Mapping[str, str], context_window: int = 8192, count_tokens: TokenCounter = estimate_tokens
) -> ContextUsage:
    """Measure a text, or several named parts, against a window. Pass a tokenizer's count to replace the estimate."""
    parts = context if isinstance(context, Mapping) else {"context": context}
    sizes = {name: count_tokens(check_text(text, name, blank=True)) for name, text in parts.items()}
    return ContextUsage(sizes, check_count(context_window, "context_window"))


# Offloading: a long tool result stays in the tool log, and the prompt gets its start and an id.


def preview_tokens(llm: ChatModel) -> int:
    """Return how much of one tool result the model is shown at once."""
    return llm.context_window // 8


def preview(result: str, log_id: str, llm: ChatModel) -> str:
    """Return a tool result as the model sees it: escaped, and if it is long, cut short with a pointer to the rest."""
    return escape_for_prompt(shortened(result, log_id, preview_tokens(llm), llm.count_tokens))


def shortened(result: str, log_id: str, tokens: int, count: TokenCounter) -> str:
    """Return a result whole if it fits in `tokens`, and otherwise its start and a pointer to the rest."""
    start = truncate_to_tokens(result, tokens, count)
    if start == result:
        return result
    return start.removesuffix("\n") + "\n" + pointer(log_id, len(start), len(result))


def pointer(log_id: str, shown: int, total: int) -> str:
    """Return the line that tells the model how to read the rest of a result."""
    return f"[{total - shown} more characters: call read_tool_log with log_id {log_id} and offset {shown}]"


# Building a prompt


@dataclass(frozen=True)
class Exchange:
    """The model's tool calls with their results. They stay or go together, as servers refuse one without the other."""

    messages: list[Json]
    shortened: list[Json]  # the same, with each long result replaced by its id in the tool log
    is_cut: bool = False  # whether even `messages` has only a part of some result


@dataclass(frozen=True)
class Prompt:
    """What the model is sent for one round, and how that fills the window."""

    messages: list[Json]
    tools: list[Json]
    usage: ContextUsage
    demand: ContextUsage  # what the usage would be if the conversation were shown whole
    dropped: dict[str, list[str]] = field(default_factory=dict)  # by kind, what its budget left out or cut
    sections: tuple[Section, ...] = ()  # as they are shown
    has_cut_result: bool = False  # whether the model needs the tool log to read some result in full

    def __str__(self) -> str:
        return "\n\n".join(f"[{m['role']}]\n{m['content'] or m.get('tool_calls')}" for m in self.messages)


def build_prompt(
    llm: ChatModel,
    instructions: str,
    query: str,
    sections: Sequence[Section],
    tools: Sequence[Json] = (),
    exchanges: Sequence[Exchange] = (),
) -> Prompt:
    """Hand out the window: to instructions and request, then tools, this turn's steps, and each kind of memory."""
    system = {"role": "system", "content": instructions}
    request = {"role": "user", "content": query}
    parts = {"instructions": llm.measure([system]), "request": llm.measure([request])}
    if sum(parts.values()) > llm.prompt_room:
        raise ContextOverflowError(
            f"The request ({parts['request']} tokens) and the instructions ({parts['instructions']}) exceed the "
            f"{llm.prompt_room} that {llm.name} has room for. Store the long text with "
            "memory.knowledge_base.write_document() and ask about it, or raise context_window."
        )

    def room_for(kind: str) -> int:
        share = int(_share_of(kind) * llm.context_window) - parts.get(kind, 0)
        return min(share, llm.prompt_room - sum(parts.values()))

    offered = fit_tools(tools, room_for("toolbox"), llm)
    parts["toolbox"] = llm.measure([], offered)
    steps, has_cut_result = _fit_exchanges(exchanges, room_for("steps") * 2 // 3, llm)  # a third is kept for memory
    parts["steps"] = llm.measure(steps)

    fitted = {section: section for section in sections}
    whole: dict[str, int] = {}
    dropped = {"toolbox": [tool["function"]["name"] for tool in tools if tool not in offered]}
    for section in sorted(fitted, key=lambda section: _priority(section.kind)):
        fitted[section] = fit_section(section, room_for(section.kind), llm.count_tokens)
        parts[section.kind] = parts.get(section.kind, 0) + llm.count_tokens(_as_shown(fitted[section]))
        kept = set(fitted[section].items)
        dropped.setdefault(section.kind, []).extend(item for item in section.items if item not in kept)
        if section.kind == "conversation" and fitted[section] != section:
            whole[section.kind] = llm.count_tokens(section.render())

    # One system message, placed first: some chat templates refuse a later one.
    system["content"] += "".join(map(_as_shown, fitted.values()))
    return Prompt(
        messages=[system, request, *steps],
        tools=offered,
        usage=ContextUsage(parts, llm.context_window),
        demand=ContextUsage(parts | whole, llm.context_window),
        dropped={kind: items for kind, items in dropped.items() if items},
        sections=tuple(section for section in fitted.values() if section.items),
        has_cut_result=has_cut_result,
    )


def _as_shown(section: Section) -> str:
    return f"\n\n{section.render()}" if section.items else ""  # an empty one would only cost tokens


def _share_of(kind: str) -> float:
    if kind == "earlier":
        return RECALL_SHARE
    return 1 if kind in ("conversation", "steps") else BUDGETS.get(kind, OTHER_BUDGET)


def _priority(kind: str) -> int:
    """Return a kind's turn when room is handed out: those with a budget of their own first, the conversation last."""
    if kind in BUDGETS:
        return list(BUDGETS).index(kind)
    return len(BUDGETS) + 1 if kind == "conversation" else len(BUDGETS)


def fit_section(section: Section, tokens: int, count: TokenCounter) -> Section:
    """Drop a section's oldest or least relevant items until it fits. An item too long to fit alone is cut."""
    room = tokens - count(replace(section, items=("",)).render()) - 1
    kept: list[str] = []
    items = section.items[::-1] if section.newest_last else section.items
    for item, line in zip(items, section.lines(items), strict=True):
        cost = count(line + "\n")
        if cost > room:
            # Cut it, unless the section has plenty already: a long paste should not blank the conversation.
            start = truncate_to_tokens(item, room, lambda text: count(bullet(text + CUT) + "\n"))
            if start and (not kept or room > tokens / 2):
                kept.append(start + CUT)
            break
        kept.append(item)
        room -= cost
    if section.newest_last:
        return replace(section, items=tuple(kept[::-1]), hits=section.hits[len(section.items) - len(kept) :])
    return replace(section, items=tuple(kept), hits=section.hits[: len(kept)])


def share_out(sections: Sequence[Section], tokens: int, count: TokenCounter = estimate_tokens) -> list[Section]:
    """Cut sections down to `tokens` in all. Each has its first claim, and then what is unused goes round again."""
    in_order = sorted(range(len(sections)), key=lambda number: -FIRST_CLAIMS.get(sections[number].kind, OTHER_CLAIM))
    fitted = [replace(section, items=(), hits=()) for section in sections]
    used = [0] * len(sections)
    for is_first_round in (True, False):
        for position, number in enumerate(in_order):
            room = tokens - sum(used) + used[number]
            if is_first_round:
                room = min(room, int(tokens * FIRST_CLAIMS.get(sections[number].kind, OTHER_CLAIM)))
            else:  # leave as much to each of the later ones that has more to show
                wanting = sum(fitted[later] != sections[later] for later in in_order[position:])
                room = used[number] + (room - used[number]) // max(wanting, 1)
            fitted[number] = fit_section(sections[number], room, count)
            used[number] = count(_as_shown(fitted[number]))
    return fitted


def fit_tools(tools: Sequence[Json], tokens: int, llm: ChatModel) -> list[Json]:
    """Return the best-ranked tools whose schemas fit. A schema is never cut."""
    kept: list[Json] = []
    for tool in tools[:MAX_TOOLS]:
        if (cost := llm.measure([], [tool])) <= tokens:
            kept.append(tool)
            tokens -= cost
    return kept


def _fit_exchanges(exchanges: Sequence[Exchange], tokens: int, llm: ChatModel) -> tuple[list[Json], bool]:
    """Keep the newest exchanges whole, shorten older ones, and drop the oldest. Also say whether a result is cut."""
    kept: list[Json] = []
    is_cut = False
    for exchange in reversed(exchanges):
        if llm.measure(exchange.messages + kept) <= tokens:
            kept = exchange.messages + kept
            is_cut = is_cut or exchange.is_cut
        elif llm.measure(exchange.shortened + kept) <= tokens:
            kept = exchange.shortened + kept
            is_cut = True
        else:
            break
    return kept, is_cut
