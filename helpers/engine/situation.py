"""What the engine takes from a conversation: the request, what led up to it, and what the tools have found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from ..checks import check_text
from ..errors import InvalidInputError
from ..text import one_line
from .judge import is_question, sentences_of

EARLIER = 2  # messages before the request, which say what "it" and "that" mean


@dataclass(frozen=True)
class Situation:
    """Holds the part of a conversation that the engine looks at."""

    request: str  # the user's latest message
    earlier: tuple[str, ...] = ()
    asked: str = ""  # the assistant's question that the request answers, if there is one
    found: str = ""  # the latest tool result since the request

    @classmethod
    def of(cls, messages: Sequence[Mapping[str, Any]]) -> Self:
        if not isinstance(messages, list | tuple) or not all(isinstance(m, Mapping) and "role" in m for m in messages):
            raise InvalidInputError('messages must be a list like [{"role": "user", "content": "Hi"}].')
        said = [(message["role"], text) for message in messages if (text := _text(message.get("content")))]
        requests = [position for position, (role, _) in enumerate(said) if role == "user"]
        if not requests:
            raise InvalidInputError("The thread has no message from the user. Pass one to sync_messages() first.")
        before = said[: requests[-1]]
        (_, request) = said[requests[-1]]
        after = said[requests[-1] :]
        talk = [(role, text) for role, text in before if role in ("user", "assistant")][-EARLIER:]
        closing = sentences_of(talk[-1][1])[-1:] if talk and talk[-1][0] == "assistant" else []
        return cls(
            request,
            earlier=tuple(one_line(text, 120) for _, text in talk),
            asked=next(filter(is_question, closing), ""),
            found=next((one_line(text, 200) for role, text in reversed(after) if role == "tool"), ""),
        )

    @property
    def queries(self) -> list[str]:
        """What to search for. The request goes alone too, so that an old subject cannot drown a new one."""
        in_context = " ".join([self.request, *self.earlier]) if self.earlier else ""
        return [query for query in (self.found, self.request, in_context) if query]

    def __str__(self) -> str:
        lines = {"Earlier": " ".join(self.earlier), "Request": one_line(self.request, 600), "Tool result": self.found}
        return "\n".join(f"{label}: {text}" for label, text in lines.items() if text)


def _text(content: Any) -> str:
    """A message holds text, nothing, or a list of parts."""
    if isinstance(content, list):
        content = "\n".join(str(part.get("text", "")) if isinstance(part, Mapping) else str(part) for part in content)
    return check_text(content or "", "A message's content", blank=True).strip()
