"""The context window: how full it is, each kind of memory's share, and how a prompt is made to fit it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..checks import check_count, check_text
from ..errors import ContextOverflowError
from ..memory.recalling import shortened
from ..memory.sections import Section, as_shown, share_out
from ..models.chat import ChatModel, Json
from ..text import TokenCounter, escape_for_prompt, estimate_tokens

COMPACT_AT = 80  # percent of the window

# Shares of the window. The conversation gets what is left.
TOOLS_SHARE = 0.25
RECALL_SHARE = 0.25  # for all that the searches found
STANDING_SHARE = 0.25  # for the profile, summaries, tasks and the sections of extensions

ALWAYS_OFFERED = ("search_memory", "store_memory", "forget_memory", "list_conversations", "read_conversation")
TOOLS_FOR_IDS = ("read_tool_log", "expand_summary")  # each is offered when the prompt has an id for it
TOOL_RANKS = {"read_tool_log": 0, "expand_summary": 2} | {name: 4 + n for n, name in enumerate(ALWAYS_OFFERED)}
MAX_TOOLS = 128  # OpenAI's limit for one request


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
    recalled: Sequence[Section] = (),
    recall_tokens: int = 0,
) -> Prompt:
    """Hand out the window: to instructions and request, then tools, this turn's steps, and each kind of memory.

    What was `recalled` gets at most `recall_tokens`. Sections are shown in the order of their places.
    """
    system = {"role": "system", "content": instructions}
    request = {"role": "user", "content": query}
    parts = {"instructions": llm.measure([system]), "request": llm.measure([request])}
    if sum(parts.values()) > llm.prompt_room:
        raise ContextOverflowError(
            f"The request ({parts['request']} tokens) and the instructions ({parts['instructions']}) exceed the "
            f"{llm.prompt_room} that {llm.name} has room for. Store the long text with "
            "memory.knowledge_base.write_document() and ask about it, or raise context_window."
        )

    def room(share: float = 1) -> int:
        return min(int(share * llm.context_window), llm.prompt_room - sum(parts.values()))

    latest_step = llm.measure(exchanges[-1].shortened) if exchanges else 0  # a model that cannot see it repeats it
    offered = fit_tools(tools, min(room(TOOLS_SHARE), room() - latest_step), llm)
    parts["toolbox"] = llm.measure([], offered)
    for_steps = max(room() * 2 // 3, min(latest_step, room()))  # a third is kept for memory
    steps, has_cut_result = _fit_exchanges(exchanges, for_steps, llm)
    parts["steps"] = llm.measure(steps)

    fitted: dict[Section, Section] = {}
    dropped = {"toolbox": [tool["function"]["name"] for tool in tools if tool not in offered]}

    def fit(group: Sequence[Section], tokens: int) -> None:
        for whole, shown in zip(group, share_out(group, tokens, llm.count_tokens), strict=True):
            fitted[whole] = shown
            parts[whole.kind] = parts.get(whole.kind, 0) + llm.count_tokens(as_shown(shown))
            kept = set(shown.items)
            dropped.setdefault(whole.kind, []).extend(item for item in whole.items if item not in kept)

    conversation = [section for section in sections if section.kind == "conversation"]
    fit([section for section in sections if section.kind != "conversation"], room(STANDING_SHARE))
    fit(recalled, min(recall_tokens, room()))
    fit(conversation, room())
    in_full = {each.kind: llm.count_tokens(each.render()) for each in conversation if fitted[each] != each}

    # One system message, placed first: some chat templates refuse a later one.
    shown = [fitted[section] for section in sorted([*recalled, *sections], key=lambda section: section.place)]
    system["content"] += "".join(map(as_shown, shown))
    return Prompt(
        messages=[system, request, *steps],
        tools=offered,
        usage=ContextUsage(parts, llm.context_window),
        demand=ContextUsage(parts | in_full, llm.context_window),
        dropped={kind: items for kind, items in dropped.items() if items},
        sections=tuple(section for section in shown if section.items),
        has_cut_result=has_cut_result or any(hit.metadata.get("is_cut") for each in shown for hit in each.hits),
    )


def fit_tools(tools: Sequence[Json], tokens: int, llm: ChatModel) -> list[Json]:
    """Return the tools whose schemas fit, in their order. A schema is never cut.

    In a small window, the tools for ids and one of the program's own come first, then its others, then memory tools.
    """
    own = [name for tool in tools if (name := tool["function"]["name"]) not in TOOL_RANKS]
    ranks = TOOL_RANKS | dict.fromkeys(own, 3) | dict.fromkeys(own[:1], 1)
    kept: list[Json] = []
    for tool in sorted(tools, key=lambda tool: ranks[tool["function"]["name"]]):
        if (cost := llm.measure([], [tool])) <= tokens and len(kept) < MAX_TOOLS:
            kept.append(tool)
            tokens -= cost
    return [tool for tool in tools if tool in kept]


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
