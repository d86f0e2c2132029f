"""What a small model is shown when it decides: its tools, memory, the conversation and the new message."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...text import escape_for_prompt, one_line
from ..chat import ASK_USER, Json, Request, by_name
from .history import calls_made, request_index, text_of

RECENT_MESSAGES = 4
ROOM_FOR_EACH_KIND = 2  # in items of full width, so it holds two passages or many short facts
EXAMPLES_OF_EACH_TOOL = 3
LONG_TEXT = 4  # the new message, or a whole system message, gets as much room as this many items
# The two actions that call no tool. Their spaces keep them apart from any tool's name. They are listed with the
# tools, because a small model chooses from the nearest list.
ASK = "ask the user"
REPLY = "just reply"
OTHER_ACTIONS = (
    f"{ASK}: An argument is not given in the message, the conversation or memory.",
    f"{REPLY}: Memory has the answer, the user declines, or no tool fits.",
)
# Shown only "none", a small model may still say that memory has the answer.
NOTHING_RECALLED = (
    "Memory: nothing was recalled, so it has no answer. Only search_memory can find what was said before."
)


@dataclass(frozen=True)
class Situation:
    """All that one decision rests on. Each item is one line of text."""

    message: str
    tools: Sequence[str] = ()  # a worked example has none when they are those of the example before
    memory: Sequence[str] = ()
    conversation: Sequence[str] = ()
    condition: str = ""  # on which the message wants something done
    results: Sequence[str] = ()  # of the calls that this turn has made

    @property
    def has_summary(self) -> bool:
        """Whether older messages are behind a summary that the model can expand."""
        can_expand = any(tool.startswith("expand_summary(") for tool in self.tools)
        return can_expand and any(item.lower().startswith("summary") for item in self.memory)

    def __str__(self) -> str:
        parts = [_listed("Actions", [*self.tools, *OTHER_ACTIONS])] if self.tools else []
        can_search = any(tool.startswith("search_memory(") for tool in self.tools)
        parts.append(NOTHING_RECALLED if can_search and not self.memory else _listed("Memory", self.memory))
        parts.append(_listed("Conversation", self.conversation))
        parts.append(f"New message: {self.message}")
        if self.has_summary:  # a small model otherwise takes the summary for the messages themselves
            parts.append("(The start of the conversation is not shown. Only expand_summary can read it.)")
        if self.results:
            parts.append(_listed("Done so far", self.results))
        if self.condition:
            question = "Is it true?" if self.results else "Which tool can check it? Use that one first."
            parts.append(f"Condition: {self.condition}. {question}")
        return "\n".join(parts)


def situation_of(request: Request, width: int, condition: str = "", with_results: bool = False) -> Situation:
    """Return the situation that a request describes, with about `width` characters for each item."""
    start = request_index(request.messages)
    before = request.messages[:start]
    conversation = [f"{m['role']}: {text_of(m)}" for m in before if m["role"] in ("user", "assistant") and text_of(m)]
    if request.recalled:
        kinds = dict(request.recalled.kinds)
        conversation = [*kinds.pop("conversation", ()), *conversation]
        memory = [line for kind in kinds if kind != "date" for line in _first_items(kind, kinds[kind], width)]
    else:  # the caller has a loop of its own, and any memory is in its system message
        memory = [item for m in before if m["role"] == "system" for item in _items_in(text_of(m), width)]

    tool_examples = request.recalled.tool_examples if request.recalled else {}
    functions = [tool["function"] for tool in by_name(request.tools)]
    made = calls_made(request.messages)
    replies = [result for call, result in made if call["name"] == ASK_USER]
    return Situation(
        message=_line(" ".join([text_of(request.messages[start]), *replies]), LONG_TEXT * width),
        tools=[_describe(function, tool_examples.get(function["name"], ()), width) for function in functions],
        memory=memory,
        conversation=[_line(message, width) for message in conversation[-RECENT_MESSAGES:]],
        condition=_line(condition, width),
        results=[_line(f"{call['name']}: {result}", width) for call, result in made] if with_results else [],
    )


def _items_in(system_message: str, width: int) -> list[str]:
    """Return a system message as items. Each bullet under a `## ` heading is one, so that none is lost in a cut."""
    opening, *sections = f"\n{system_message}".split("\n## ")
    items = [_line(opening, LONG_TEXT * width)] if opening.strip() else []
    for section in sections:
        title = section.partition("\n")[0]
        bullets = section.split("\n- ")[1:]
        items += _first_items(title, bullets, width) or [_line(section, LONG_TEXT * width)]
    return items


def _first_items(kind: str, items: Sequence[str], width: int) -> list[str]:
    """Return the best items of one kind of memory, until its room is used up."""
    lines: list[str] = []
    for item in items:
        if sum(map(len, lines)) >= ROOM_FOR_EACH_KIND * width:
            break
        lines.append(_line(f"{kind}: {item}", width))
    return lines


def _describe(function: Json, examples: Sequence[str], width: int) -> str:
    """Return a tool's name, the arguments that it cannot do without, its description and its examples."""
    parameters = function.get("parameters") or {}
    texts = [name for name, about in parameters.get("properties", {}).items() if about.get("default") == ""]
    required = ", ".join(parameters.get("required") or texts[:1])  # with none required, one is still needed
    description = function.get("description") or ""
    quoted = [f'"{example}"' for example in examples[:EXAMPLES_OF_EACH_TOOL]]
    if quoted:
        description += f" For requests like {' or '.join(quoted)}"
    return f"{function['name']}({required}): {_line(description, 2 * width)}"


def _line(text: str, width: int) -> str:
    """Return text as one quoted line, so that it cannot pass for another part of the prompt.

    Long text loses its middle, because a question or an offer usually comes at the end.
    """
    line = one_line(text, len(text))
    if len(line) > width:
        line = f"{line[: width // 2]} … {line[-width // 2 :]}"
    return escape_for_prompt(line)


def _listed(title: str, items: Sequence[str]) -> str:
    return "\n- ".join([f"{title}:", *items]) if items else f"{title}: none"
