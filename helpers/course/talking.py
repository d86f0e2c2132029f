"""One turn of the student's first agent, in the student's own words, with or without a model."""

from typing import Any

from ..errors import InvalidInputError, ModelError, NoModelError
from .models.client import replies_of
from .models.mismatch import NO_RECORDING
from .scorecard.agents import NO_ANSWER, store_exchange
from .shell import current_shell, tell


def talk(agent: Any, message: str, thread_id: str = "chat") -> None:
    """Print the prompt that an agent makes for a message, and the answer. With no answer, still store the message."""
    if not isinstance(message, str) or not message.strip():
        raise InvalidInputError(f'There is nothing to say in {message!r}. Give a sentence, such as "I keep bees."')
    tell("The prompt:")
    for name, text in agent.recall(message, thread_id).items():
        for number, line in enumerate(text.splitlines() or ["(empty)"]):
            tell(f"  {'' if number else name:<12} | {line}")

    try:
        answer = agent.call_agent(message, thread_id)
    except ModelError as error:
        store_exchange(agent, message, thread_id)
        tell(f'\nYour message is stored, with "{NO_ANSWER}" in place of an answer.')
        tell(_why_no_answer(error))
        return
    is_marked = current_shell() is not None  # a notebook says under the cell which replies were recorded
    mark = "[replayed] " if replies_of(agent.client)[-1].replayed and not is_marked else ""
    tell(f"\nThe answer: {mark}{answer}")


def _why_no_answer(error: ModelError) -> str:
    if isinstance(error, NoModelError):
        return f"{NO_RECORDING} your own words, so an answer needs a live model.\n{error.next_step}"
    return f"The model did not answer. {error}"
