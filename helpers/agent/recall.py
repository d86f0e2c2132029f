"""The deterministic reads that open every turn. The model does not choose them, so it cannot forget to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..memory.facts.profile import Profile
from ..memory.recalling import Request, history_in, names_a_time
from ..memory.sections import Section
from ..models.chat import ChatModel, Json
from ..retrieval.hits import Hit, interleave
from .prompt import MAX_TOOLS, RECALL_SHARE, TOOLS_FOR_IDS, TOOLS_SHARE, Prompt, build_prompt
from .toolbox import Toolbox, tool_name
from .turn import Turn

# What the searches may fill, unless the program says otherwise. A server cannot cache it, so it is kept short.
RECALL_TOKENS = 1100
LEAST_RECALL_TOKENS = 600
TOKENS_FOR_A_TIME = 2000  # when the request names a day or a conversation
WHOLE_TOOLBOX_TOKENS = 4000  # a larger toolbox is searched, however large the window is
RETRIEVED_TOOLS = 5


@dataclass(frozen=True)
class Limits:
    """An agent's options for recall. None leaves the choice to this module."""

    recall_tokens: int | None
    tools: int | None
    always: tuple[str, ...]  # the memory tools that are offered in every turn


@dataclass(frozen=True)
class Recall:
    """What memory holds for one request."""

    thread: list[Section]  # the summaries, the conversation, and whatever else a tool may change
    found: list[Section]  # what the searches found
    tokens: int  # the most that `found` may take
    tools: list[Json]

    def hits_in(self, prompt: Prompt) -> dict[str, list[Hit]]:
        """Return the records that were found and that have a place in this prompt, by kind of memory."""
        shown = {hit.id for section in prompt.sections for hit in section.hits}
        hits: dict[str, list[Hit]] = {}
        for section in (section for section in self.found if section.kind != "date"):
            hits.setdefault(section.kind, []).extend(hit for hit in section.hits if hit.id in shown)
        return hits


def recall(turn: Turn, toolbox: Toolbox, limits: Limits) -> Recall:
    """Read the thread, and search every kind of memory. A toolbox that does not fit the prompt is searched too."""
    memory = turn.memory
    memory.expire_due()
    thread = memory.recaller.read_thread(turn.query, turn.thread_id, turn.messages)
    tokens = min(limits.recall_tokens or _usual_tokens(turn), int(RECALL_SHARE * turn.llm.context_window))
    history = history_in(thread)
    request = Request(turn.query, turn.thread_id, tokens, history, turn.without, turn.messages, turn.llm.count_tokens)
    tools, is_whole = fixed_tools(turn.llm, toolbox, limits) if turn.writes else ([], True)
    queries = [] if is_whole else [turn.query, *request.other_wordings]
    k = limits.tools or RETRIEVED_TOOLS
    depth = k + len(tools) + len(TOOLS_FOR_IDS)
    with memory.recaller.ready(request):
        found = memory.recaller.search(request)
        rankings = [toolbox.search(query, depth) for query in queries]
    if not any(rankings):  # the user's memory may have been emptied
        rankings = [toolbox.retrieve(query, depth) for query in queries]
    if not is_whole:
        tools = _with_retrieved(toolbox, tools, rankings, found, k)
    return Recall(thread, found, tokens, tools)


def _usual_tokens(turn: Turn) -> int:
    if names_a_time(turn.query, turn.memory.stamps.now()):
        return TOKENS_FOR_A_TIME
    return min(max(turn.llm.context_window // 12, LEAST_RECALL_TOKENS), RECALL_TOKENS)


def fixed_tools(llm: ChatModel, toolbox: Toolbox, limits: Limits) -> tuple[list[Json], bool]:
    """Return the tools that every turn is offered, in a fixed order, and whether they are the whole toolbox."""
    names = sorted({*toolbox.registered, *limits.always} - {*TOOLS_FOR_IDS})
    tools = [toolbox.get(name) for name in names]
    whole = [tool.schema for tool in tools]
    always = [tool.schema for tool in tools if tool.always or tool.name in limits.always]
    room = min(TOOLS_SHARE * llm.context_window, WHOLE_TOOLBOX_TOKENS)
    fits = limits.tools is None and len(whole) <= MAX_TOOLS - len(TOOLS_FOR_IDS) and llm.measure([], whole) <= room
    return (whole, True) if fits or whole == always else (always, False)


def cacheable(recalled: Recall) -> Recall:
    """Return the part of a recall that does not depend on the request."""
    return replace(recalled, found=list(filter(_is_fixed, recalled.found)))


def _is_fixed(section: Section) -> bool:
    return isinstance(section, Profile) or section.kind == "date"


def read_thread_again(turn: Turn, recalled: Recall) -> Recall:
    """Read the thread afresh, because it may have been summarised."""
    thread = turn.memory.recaller.read_thread(turn.query, turn.thread_id, turn.messages)
    return replace(recalled, thread=thread)


def _with_retrieved(
    toolbox: Toolbox, fixed: list[Json], rankings: list[list[Json]], found: Sequence[Section], k: int
) -> list[Json]:
    """Add the `k` best matches, and any tool that a recalled workflow needed, which the query may not hint at."""
    usable = set(toolbox.registered) - {*TOOLS_FOR_IDS, *map(tool_name, fixed)}
    names = [[tool_name(tool) for tool in ranking if tool_name(tool) in usable] for ranking in rankings]
    best = list(dict.fromkeys(interleave(names)))[:k]
    runs = [toolbox.memory.workflows.record_of(hit) for each in found if each.kind == "workflow" for hit in each.hits]
    proven = [name for run in runs if run.success for name in run.tools if name in usable]
    return [*fixed, *(toolbox.get(name).schema for name in dict.fromkeys(best + proven))]


def prompt_for(turn: Turn, toolbox: Toolbox, recalled: Recall, extended: Sequence[Section]) -> Prompt:
    """Fit what was recalled to the window. A section of an extension replaces any that has its title."""
    replaced = {section.title for section in extended}
    profile = cacheable(recalled).found
    ours = [section for section in [*profile, *recalled.thread] if section.title not in replaced]
    sections = [section for section in [*ours, *extended] if section.kind not in turn.without]
    found = [section for section in recalled.found if section.title not in replaced and not _is_fixed(section)]
    exchanges = turn.exchanges()

    def build(tools: list[Json]) -> Prompt:
        return build_prompt(turn.llm, turn.instructions, turn.query, sections, tools, exchanges, found, recalled.tokens)

    # A prompt that holds an id comes with the tool that follows it, whatever the query says.
    tools = recalled.tools
    if turn.writes and any(section.kind == "summary" and section.items for section in sections):
        tools = [*tools, toolbox.get("expand_summary").schema]
    prompt = build(tools)
    if turn.writes and prompt.has_cut_result:
        prompt = build([*tools, toolbox.get("read_tool_log").schema])
    return prompt
