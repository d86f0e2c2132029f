"""A thread as a column of bubbles. It is drawn from memory, so it shows each call that ran and nothing forgotten."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from ..agent.results import AgentResult, Event
from ..memory.tools import ToolLogEntry
from ..retrieval.message import Message
from ..text import one_line
from ..views.markup import AMBER, BLUE, GREEN, GREY, PURPLE, RED, Html, chip, join, muted, prose, tag, tint
from ..views.records import WITHHELD_NOTE
from ..views.results import call_html, footer_html, marks
from .thread import StoredThread
from .watchlist import Watchlist

DENIED = "This call was denied"  # how the tool log's error for such a call starts
CUT_OFF = "A call was started here, and no result is stored. It may have taken effect."


@dataclass
class ChatTurn:
    """What a chat panel knows of one turn, besides the messages that were stored."""

    watchlist: Watchlist  # the records that the turn read or wrote
    events: list[Event] = field(default_factory=list)
    text: str = ""  # of the answer that is arriving
    result: AgentResult | None = None  # None while it runs, and if it failed
    has_ended: bool = False
    last_message_id: str | None = None  # of the thread when the turn ended, apart from the turn's answer
    is_outdated: bool = False  # one of its records has been forgotten or edited, so only stored text is shown

    @property
    def answer_id(self) -> str | None:
        """The id of the stored answer, if there is one."""
        return next((id for event in self.events if event.kind == "answer" for id in event.details["ids"]), None)


def transcript_html(thread: StoredThread, turns: Sequence[ChatTurn], unshown: Collection[str]) -> Html:
    """Return a bubble for each message that is not `unshown`, and after it what the agent did next."""
    results = {turn.answer_id: _result_now(turn, thread) for turn in turns if turn.result}
    outdated = {turn.answer_id for turn in turns if turn.is_outdated}
    parts = [] if unshown else [_after(None, thread, turns)]
    for message in thread.messages:
        if message.id in unshown:
            continue
        footer = None
        if result := results.get(message.id):
            footer = tag("div", marks(result)) if message.id in outdated else footer_html(result)
        parts.append(bubble(message.role, prose(message.content), footer, _state_of(message)))
        parts.append(_after(message.id, thread, turns))
    return join(parts)


def _after(message_id: str | None, thread: StoredThread, turns: Sequence[ChatTurn]) -> Html:
    """Return what came between a message and the next: asides, calls, and how a turn with no answer ended."""
    ended = [turn for turn in turns if turn.has_ended and turn.last_message_id == message_id]
    is_running = bool(turns) and not turns[-1].has_ended
    is_cut_off = not is_running and any(each.call_started and each.id == message_id for each in thread.unfinished)
    return join(
        map(asides_html, ended),
        map(_call_line, thread.calls.get(message_id, [])),
        (_unlogged_calls(turn, thread) for turn in ended),
        _line(chip("cut off", RED), CUT_OFF) if is_cut_off else None,
        (_ending(turn, thread, is_latest=turn is turns[-1]) for turn in ended if not turn.answer_id),
    )


def _result_now(turn: ChatTurn, thread: StoredThread) -> AgentResult | None:
    """Return a turn's result. It stops being marked as waiting once the thread has moved on."""
    if turn.result is None or turn.result.status != "waiting":
        return turn.result
    is_waiting = bool(thread.unfinished and thread.messages) and thread.messages[-1].id == turn.answer_id
    return turn.result if is_waiting else replace(turn.result, status="completed")


def asides_html(turn: ChatTurn) -> Html:
    """Return a bubble for each text that the model wrote on its way, and that is not the answer."""
    asides = [] if turn.is_outdated else [event.text for event in turn.events if event.kind == "aside"]
    return join(bubble("assistant", prose(muted(text)), tag("div", chip("not the answer"))) for text in asides)


def bubble(role: str, *content: object) -> Html:
    """Return one speech bubble: the user's on the right, and any other on the left."""
    colour = tint(BLUE, 0.22) if role == "user" else tint(GREY, 0.16)
    side = "right" if role == "user" else "left"
    shape = "display:inline-block;max-width:86%;text-align:left;font-size:16px;padding:8px 14px;border-radius:14px"
    inside = tag("div", *content, style=f"{shape};background-color:{colour}")
    return tag("div", inside, style=f"text-align:{side};margin:0 4px 10px 0")


def _state_of(message: Message) -> Html | None:
    if message.is_withheld:
        return tag("div", chip("withheld", AMBER), muted(WITHHELD_NOTE))
    return tag("div", chip("summarised", PURPLE)) if message.summary_id else None


def _line(*content: object) -> Html:
    return tag("div", *content, style="font-size:14px;margin:0 4px 10px 0")


def _call_line(call: ToolLogEntry) -> Html:
    """Return a call, and what became of it. An error is quoted, as only its words say how far the tool got."""
    if not call.error:
        outcome = chip("ran", GREEN)
    elif call.error.startswith(DENIED):
        outcome = chip("denied")
    else:
        outcome = chip("error", RED)
    arguments = call.arguments if isinstance(call.arguments, dict) else {"arguments": call.arguments}
    error = tag("div", muted(one_line(call.error, 300))) if call.error else None
    return _line(outcome, call_html(call.tool, arguments, width=80), error)


def _unlogged_calls(turn: ChatTurn, thread: StoredThread) -> Html:
    """Name the tools that a turn started, and that the tool log does not have. Forgetting a call does not undo it."""
    logged = {call.id for calls in thread.calls.values() for call in calls}
    names = []
    for event in turn.events:
        if event.kind == "tool_call":
            names.append(event.details["name"])
        elif event.kind == "tool_result" and event.details["step"].log_id in logged:
            names.pop()
    return join(_line(chip("called", AMBER), tag("b", name), muted(" Its record is not in memory.")) for name in names)


def _ending(turn: ChatTurn, thread: StoredThread, is_latest: bool) -> Html | None:
    """Return how a turn ended without a stored answer. That it waits or has stopped is said only while it is so."""
    result = turn.result
    if result is None:
        has_text = turn.text and is_latest and thread.can_resume and not turn.is_outdated
        return bubble("assistant", prose(turn.text), tag("div", chip("unfinished"))) if has_text else None
    if result.pending and result.pending == thread.pending:  # the call itself is in the approval box
        return bubble("assistant", prose(f"I need approval to call {result.pending.name}."), tag("div", marks(result)))
    if result.status in ("waiting", "paused"):
        return None
    if turn.is_outdated:
        ending = result.answer if result.status == "forgotten" else "This answer was not stored."
        return bubble("assistant", prose(ending), tag("div", marks(result)))
    return bubble("assistant", prose(result.answer), footer_html(result))
