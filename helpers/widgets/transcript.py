"""A thread as a column of bubbles. It is drawn from memory, so a message that is forgotten leaves it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..agent.turn import AgentResult, Event
from ..memory.conversation import Message
from ..views.markup import AMBER, BLUE, GREY, PURPLE, Html, chip, join, muted, prose, tag, tint
from ..views.records import WITHHELD_NOTE
from ..views.results import footer_html, marks
from .watchlist import Watchlist


@dataclass
class ChatTurn:
    """What a chat panel knows of one turn, besides the messages that were stored."""

    watchlist: Watchlist  # the records that the turn read or wrote
    events: list[Event] = field(default_factory=list)
    text: str = ""  # of the answer that is arriving
    result: AgentResult | None = None  # None while it runs, and if it failed
    has_ended: bool = False
    last_message_id: str | None = None  # of the thread, when the turn ended
    is_outdated: bool = False  # one of its records has been forgotten or edited, so only stored text is shown

    @property
    def answer_id(self) -> str | None:
        """The id of the stored answer, if there is one."""
        return next((id for event in self.events if event.kind == "answer" for id in event.details["ids"]), None)


def transcript_html(messages: Sequence[Message], turns: Sequence[ChatTurn]) -> Html:
    """Return a bubble for each message, and for each turn that ended without storing an answer."""
    answered = {turn.answer_id: turn for turn in turns if turn.result}
    unanswered = [turn for turn in turns if turn.has_ended and not turn.answer_id]
    bubbles = [_unanswered(turn) for turn in unanswered if turn.last_message_id is None]
    for message in messages:
        turn = answered.get(message.id)
        if turn and turn.result:
            footer = tag("div", marks(turn.result)) if turn.is_outdated else footer_html(turn.result)
            bubbles += [asides_html(turn), bubble(message.role, prose(message.content), footer, _state_of(message))]
        else:
            bubbles.append(bubble(message.role, prose(message.content), _state_of(message)))
        bubbles += [_unanswered(each) for each in unanswered if each.last_message_id == message.id]
    return join(bubbles)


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


def _unanswered(turn: ChatTurn) -> Html:
    if turn.result is None:
        content = join(prose("" if turn.is_outdated else turn.text), muted("This turn did not finish."))
    elif turn.result.pending:  # the call itself is in the approval box
        content = join(prose(f"I need approval to call {turn.result.pending.name}."), tag("div", marks(turn.result)))
    elif turn.is_outdated:
        ending = turn.result.answer if turn.result.status == "forgotten" else "This answer was not stored."
        content = join(prose(ending), tag("div", marks(turn.result)))
    else:
        content = join(prose(turn.result.answer), footer_html(turn.result))
    return join(asides_html(turn), bubble("assistant", content))
