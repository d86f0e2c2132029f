"""The deterministic reads that open every turn. The model does not choose them, so it cannot forget to."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ..memory.base import Hit, Section, interleave
from ..memory.manager import MemoryManager
from ..models.chat import Json
from ..text import SMALL_TALK, TokenCounter, estimate_tokens, keywords, one_line
from .prompt import fit_section, share_out, shortened
from .toolbox import Toolbox, tool_name

MAX_MESSAGES = 2000  # read for one prompt; far more than a window holds
TOOL_RESULTS = 3
TOOLS_FOR_IDS = {"expand_summary", "read_tool_log"}  # never retrieved: the loop adds each when there is an id for it
WORKFLOWS = 2
MIN_WORKFLOW_COSINE = 0.6  # below this, an old workflow misleads more than it helps
MIN_COSINE = 0.25  # of a passage or an entity, unless it has half of the query's words

# The tokens of a short record. They turn a budget into the number of records to search for.
MESSAGE_TOKENS = 20
WHOLE_MESSAGE_TOKENS = 600  # twice what a long message takes, so that such messages get half of the budget at most
PASSAGE_TOKENS = 150
ENTITY_TOKENS = 250  # far more than one takes, because few entities bear on one request


@dataclass(frozen=True)
class Recall:
    """What memory holds for one request."""

    thread: list[Section]  # the summaries, the conversation, and whatever else a tool may change
    found: list[Section]  # what the searches found
    tools: list[Json]
    dropped: dict[str, list[str]] = field(default_factory=dict)  # by kind, what was found and did not fit

    @property
    def hits(self) -> dict[str, list[Hit]]:
        """The records that were found, by kind of memory."""
        hits: dict[str, list[Hit]] = {}
        for section in self.found:
            if section.kind != "date":
                hits.setdefault(section.kind, []).extend(section.hits)
        return hits

    @property
    def has_cut_result(self) -> bool:
        """Whether the model needs the tool log to read some earlier result in full."""
        return any(hit.metadata.get("is_cut") for hit in self.hits.get("tool_log", []))


def recall(
    memory: MemoryManager,
    query: str,
    thread_id: str | None,
    max_tokens: int,
    *,
    thread: list[Section] | None = None,
    toolbox: Toolbox | None = None,
    tools: int = 5,
    without: Collection[str] = (),
    skip: Collection[str] = (),
    count_tokens: TokenCounter = estimate_tokens,
) -> Recall:
    """Search every kind of memory, and keep what fits in `max_tokens`. Nothing is written.

    `thread` has the sections of `read_thread`, which are not counted. `skip` has the ids of messages to leave out.
    """
    thread = thread or []
    history = [hit for section in thread if section.kind == "conversation" for hit in section.hits]
    skip = {*skip, *(message.id for message in history)}
    is_small_talk = set() < set(keywords(query)) <= SMALL_TALK

    # "What does it conclude?" names nothing, so some searches also use the query with the last messages added.
    also = [] if "conversation" in without else with_last_messages(query, history)
    for text in [query, *also]:
        memory.stores.embeddings.embed_query(text)  # once for all the searches, and before they hold a connection
    if "earlier" not in without and not is_small_talk:
        memory.conversation.prepare_recall(query, skip)

    depth = tools + len(TOOLS_FOR_IDS)
    with memory.stores.snapshot():
        found = [each for kind in memory.kinds if kind.name not in without for each in kind.recalled_sections(query)]
        if thread_id and "conversation" not in without:
            found.append(_tool_results(memory, thread_id, max_tokens // 8, count_tokens))
        if not is_small_talk:
            if "entity" not in without:
                k = max(max_tokens // ENTITY_TOKENS, 3)
                found.insert(0, memory.read_entity(query, k, also=also, min_cosine=MIN_COSINE).section)
            if "workflow" not in without:
                found.append(memory.read_workflow(query, WORKFLOWS, min_cosine=MIN_WORKFLOW_COSINE).section)
            if "knowledge_base" not in without:
                k = max(max_tokens // PASSAGE_TOKENS, 3)
                found.append(memory.read_knowledge_base(query, k, also=also, min_cosine=MIN_COSINE).section)
            if "earlier" not in without:
                hits = earlier_messages(memory, query, max(max_tokens // MESSAGE_TOKENS, 4), skip, found)
                found.append(memory.conversation.recalled_section(hits, whole=max_tokens // WHOLE_MESSAGE_TOKENS))
        rankings = [toolbox.search(text, depth) for text in [query, *also]] if toolbox else []
    if toolbox and not any(rankings):  # the user's memory may have been emptied
        rankings = [toolbox.retrieve(text, depth) for text in [query, *also]]

    date = fit_section(today(memory), max_tokens, count_tokens)
    room = max_tokens - count_tokens(f"{date.render()}\n\n")
    found.sort(key=lambda section: section.place)
    kept = share_out(found, room, count_tokens)
    dropped = {
        whole.kind: [item for item in whole.items if item not in shown.items]
        for whole, shown in zip(found, kept, strict=True)
        if whole != shown
    }
    return Recall(thread, [date, *kept], choose_tools(toolbox, rankings, found, tools) if toolbox else [], dropped)


def read_thread(memory: MemoryManager, query: str, thread_id: str, skip: Collection[str] = ()) -> list[Section]:
    """Read the sections that a tool may change, and that are therefore read again for each round."""
    with memory.stores.snapshot():
        return [
            memory.read_summary(query, thread_id).section,
            memory.read_conversational_memory(thread_id, MAX_MESSAGES, skip=skip).section,
            *(section for kind in memory.kinds for section in kind.thread_sections(thread_id)),
        ]


def with_last_messages(query: str, history: Sequence[Hit]) -> list[str]:
    """Return the query followed by the last four messages, or nothing if there are none."""
    return [" ".join([query, *(one_line(message.text, 200) for message in history[-4:])])] if history else []


def _tool_results(memory: MemoryManager, thread_id: str, tokens_each: int, count: TokenCounter) -> Section:
    """Show what the thread's latest tool calls returned. An answer often leaves out what the next request needs."""
    calls = memory.tool_log.recent(thread_id, TOOL_RESULTS)
    hits = []
    for call in calls:
        outcome = f"Error: {call.error}" if call.error else call.result
        shown = shortened(outcome, call.id, tokens_each, count)
        arguments = one_line(json.dumps(call.arguments, ensure_ascii=False), 200)
        hits.append(Hit(call.id, f"{call.tool}({arguments}): {shown}", 0.0, {"is_cut": shown != outcome}))
    guide = "What tools returned in earlier turns of this thread, oldest first."
    return Section(
        "tool_log", "Tool results", guide, tuple(hit.text for hit in hits), True, tuple(hits), memory.tool_log.place
    )


def earlier_messages(memory: MemoryManager, query: str, k: int, skip: set[str], found: Sequence[Section]) -> list[Hit]:
    """Recall messages from other threads, or from behind a summary. One that has been corrected would mislead."""
    outdated: set[str] = set()
    for kind in memory.kinds:
        outdated |= kind.outdated_messages([hit for each in found if each.kind == kind.name for hit in each.hits])
    hits = memory.conversation.recall(query, k, skip | outdated)
    return [hit for hit in hits if str(hit.metadata.get("to")) not in outdated]


def choose_tools(toolbox: Toolbox, rankings: list[list[Json]], found: Sequence[Section], k: int) -> list[Json]:
    """Return the `k` best matches, and any tool that a recalled workflow needed, which the query may not hint at."""
    usable = set(toolbox.names) - TOOLS_FOR_IDS
    names = [[tool_name(tool) for tool in ranking if tool_name(tool) in usable] for ranking in rankings]
    best = list(dict.fromkeys(interleave(names)))[:k]
    runs = [toolbox.memory.workflows.record_of(hit) for each in found if each.kind == "workflow" for hit in each.hits]
    proven = [name for run in runs if run.success for name in run.tools if name in usable]
    return [toolbox.get(name).schema for name in dict.fromkeys(best + proven)]


def today(memory: MemoryManager) -> Section:
    """Return the date in the user's time zone, because a model has no sense of it."""
    now = memory.stamps.now().astimezone(memory.timezone)
    return Section("date", "Today", "The date where the user is.", (f"{now:%A %Y-%m-%d} ({memory.timezone})",), place=0)


@dataclass(frozen=True)
class Context:
    """What `memory.context` found. `str(context)` is the text for a prompt."""

    sections: tuple[Section, ...]
    tokens: int

    @property
    def hits(self) -> list[Hit]:
        """The records that the text quotes."""
        return [hit for section in self.sections for hit in section.hits]

    def __str__(self) -> str:
        return "\n\n".join(section.render() for section in self.sections)


def context(memory: MemoryManager, query: str, thread_id: str | None, max_tokens: int) -> Context:
    """Recall as the agent does, for a loop of your own. The thread's own sections take at most half of the tokens."""
    thread = share_out(read_thread(memory, query, thread_id), max_tokens // 2) if thread_id else []
    room = max_tokens - sum(estimate_tokens(f"{section.render()}\n\n") for section in thread if section.items)
    recalled = recall(memory, query, thread_id, max(room, 0), thread=thread)
    sections = tuple(sorted((each for each in [*thread, *recalled.found] if each.items), key=lambda each: each.place))
    return Context(sections, estimate_tokens(str(Context(sections, 0))))
