"""Showing at once, with no model, what the student's agent does with their own sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from IPython.display import display

from ...errors import InvalidInputError
from ...text import estimate_tokens
from ...views.tables import table
from .agents import agent_after, store_exchange


@dataclass(frozen=True, repr=False)
class Trial:
    """What became of each sentence, and the parts of the prompt. `agent` has the sentences, and can be asked."""

    agent: Any
    sentences: list[dict[str, Any]]
    parts: dict[str, str]

    def _ipython_display_(self) -> None:
        display(table(self.sentences))
        sent = [(name, text) for name, text in self.parts.items() if text]
        display(
            table(({"sent": name, "tokens": estimate_tokens(text), "text": text} for name, text in sent), width=160)
        )


def try_words(lesson: str, said: Sequence[str], later: str, new_thread: bool = True) -> Trial:
    """Tell sentences to a new agent as it is after a lesson, and show the prompt that a later request would get."""
    said = [said] if isinstance(said, str) else list(said)
    if not all(isinstance(text, str) and text.strip() for text in [*said, later]):
        raise InvalidInputError('Give a list of sentences and a request, as in said=["I keep bees."], later="Hello".')
    agent = agent_after(lesson, user_id="me")
    for sentence in said:
        store_exchange(agent, sentence, "first")
    parts = agent.recall(later, "second" if new_thread else "first")
    return Trial(agent, [_explain(agent, sentence, later, parts) for sentence in said], parts)


def _explain(agent: Any, sentence: str, request: str, parts: dict[str, str]) -> dict[str, Any]:
    words = " ".join(sentence.split())
    places = [name for name, text in parts.items() if name != "request" and words in " ".join(text.split())]
    stores = agent.memory.stores if hasattr(agent, "memory") else getattr(agent, "stores", None)
    if stores is None:
        why = "it is among the messages that are read" if places else "only recent messages are read, with no search"
        return {"you said": sentence, "stored as": "a message", "recalled": bool(places), "why": why}

    hits = stores.search("personal", request, 10_000)
    rank, hit = next((rank, hit) for rank, hit in enumerate(hits, 1) if " ".join(hit.text.split()) in words)
    why = f"its similarity to the request is {hit.score:.2f}, which ranks {rank} of {len(hits)}"
    if "conversation" in places:
        why = "it is in this thread"
    return {"you said": sentence, "stored as": "a message and a vector", "recalled": bool(places), "why": why}
