"""The deterministic reads that open every turn. The model does not choose them, so it cannot forget to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..memory.recalling import Request, history_in
from ..memory.sections import Section
from ..models.chat import Json
from ..retrieval.hits import Hit, interleave
from .memory_tools import memory_tools
from .prompt import Prompt, build_prompt
from .toolbox import Toolbox, tool_name
from .turn import Turn

TOOLS_FOR_IDS = {"expand_summary", "read_tool_log"}  # never retrieved: each is added when there is an id for it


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


def recall(turn: Turn, toolbox: Toolbox, tokens: int, tools: int) -> Recall:
    """Read the thread, and search every kind of memory and the toolbox."""
    memory = turn.memory
    memory.expire_due()
    thread = memory.read_thread(turn.query, turn.thread_id, turn.messages)
    history = history_in(thread)
    request = Request(turn.query, turn.thread_id, tokens, history, turn.without, turn.messages, turn.llm.count_tokens)
    queries = [turn.query, *request.other_wordings] if turn.writes else []
    with memory.ready_to_recall(request):
        found = memory.recall(request)
        rankings = [toolbox.search(query, tools + len(TOOLS_FOR_IDS)) for query in queries]
    if not any(rankings):  # the user's memory may have been emptied
        rankings = [toolbox.retrieve(query, tools + len(TOOLS_FOR_IDS)) for query in queries]
    return Recall(thread, found, tokens, _choose_tools(toolbox, rankings, found, tools) if turn.writes else [])


def read_thread_again(turn: Turn, recalled: Recall) -> Recall:
    """Read the thread afresh, because it may have been summarised."""
    return replace(recalled, thread=turn.memory.read_thread(turn.query, turn.thread_id, turn.messages))


def _choose_tools(toolbox: Toolbox, rankings: list[list[Json]], found: Sequence[Section], k: int) -> list[Json]:
    """Return the `k` best matches, and any tool that a recalled workflow needed, which the query may not hint at."""
    usable = set(toolbox.names) - TOOLS_FOR_IDS
    names = [[tool_name(tool) for tool in ranking if tool_name(tool) in usable] for ranking in rankings]
    best = list(dict.fromkeys(interleave(names)))[:k]
    runs = [toolbox.memory.workflows.record_of(hit) for each in found if each.kind == "workflow" for hit in each.hits]
    proven = [name for run in runs if run.success for name in run.tools if name in usable]
    return [toolbox.get(name).schema for name in dict.fromkeys(best + proven)]


def prompt_for(turn: Turn, toolbox: Toolbox, recalled: Recall, extended: Sequence[Section]) -> Prompt:
    """Fit what was recalled to the window. A section of an extension replaces any that has its title."""
    replaced = {section.title for section in extended}
    ours = [section for section in recalled.thread if section.title not in replaced]
    sections = [section for section in [*ours, *extended] if section.kind not in turn.without]
    found = [section for section in recalled.found if section.title not in replaced]
    exchanges = turn.exchanges()

    def build(tools: list[Json]) -> Prompt:
        return build_prompt(turn.llm, turn.instructions, turn.query, sections, tools, exchanges, found, recalled.tokens)

    # A prompt that holds an id comes with the tool that follows it, whatever the query says.
    tools = recalled.tools
    if turn.writes and any(section.kind == "summary" and section.items for section in sections):
        tools = [*tools[:1], *_with_tool(toolbox, "expand_summary", tools[1:])]  # a tiny window has room for one
    prompt = build(tools)
    if turn.writes and prompt.has_cut_result:
        prompt = build(_with_tool(toolbox, "read_tool_log", tools))
    return prompt


def _with_tool(toolbox: Toolbox, name: str, tools: list[Json]) -> list[Json]:
    if name not in toolbox.names:
        [tool] = [tool for tool in memory_tools(toolbox.memory) if tool.__name__ == name]
        toolbox.register_tool(tool)
    return [toolbox.get(name).schema, *(tool for tool in tools if tool_name(tool) != name)]
