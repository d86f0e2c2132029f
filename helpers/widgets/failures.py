"""What a panel says when the model gives no answer."""

from collections.abc import Sequence

from ..agent.results import Event
from ..errors import NoModelError
from ..views.markup import AMBER, Html, card, fold, join, muted, problem, prose, tag
from ..views.trace import messages_html


def no_model_html(error: NoModelError) -> Html:
    """Return the next step. Having no model yet is no fault, so the card is not red."""
    return card(tag("b", "No model can answer this yet."), prose(error.next_step), colour=AMBER)


def unsent_prompt_html(events: Sequence[Event]) -> Html | None:
    """Return the last prompt that a turn built for the model."""
    prompts = [event.details["prompt"] for event in events if event.kind == "model"]
    if not prompts:
        return None
    messages = tag("div", tag("div", messages_html(prompts[-1].messages)), css_class="unsent")
    return join(tag("div", muted("The prompt that would be sent. Scroll up for its start.")), messages)


def failure_after_calls_html(error: Exception) -> Html:
    """Return a model's failure in a turn that has calls. Its advice is folded, as asking again could repeat them."""
    title = tag("b", "The model failed before it could answer.")
    return card(title, prose("That does not undo the calls above."), fold("The cause", problem(error)), colour=AMBER)
