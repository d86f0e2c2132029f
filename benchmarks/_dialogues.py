"""LoCoMo's conversations as threads: one speaker is the user, and a stand-in model says what the other one said."""

import json
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from helpers import Agent, ChatModel, MemoryManager, Reply
from helpers.models.chat import Request

from .locomo import turns

ABOUT_ONESELF = re.compile(r"\b(?:I|My) [^.!?]{10,110}(?=[.!])")


class Exchange(NamedTuple):
    """What one speaker said, and what the other replied."""

    request: str
    answer: str


def exchanges_in(sample: dict[str, Any], count: int) -> list[Exchange]:
    """Return the first exchanges of one of LoCoMo's conversations."""
    said = list(turns(sample["conversation"]).values())
    user = said[0]["name"]
    pairs = [(one, two) for one, two in pairwise(said) if one["name"] == user != two["name"]]
    return [Exchange(one["content"], two["content"]) for one, two in pairs[:count]]


class OtherSpeaker(ChatModel):
    """Gives the exchange's answer, whatever its prompt shows. So it repeats a record only by chance.

    Asked what to learn, it gives the request's first sentence about the user, and the first name inside a sentence.
    """

    def __init__(self, exchange: Exchange) -> None:
        super().__init__("other speaker", 128_000)
        self._exchange = exchange

    def send(self, request: Request) -> Reply:
        if not request.schema:
            return Reply(self._exchange.answer)
        said = self._exchange.request
        facts = [{"quote": quote, "fact": f"{quote}."} for quote in ABOUT_ONESELF.findall(said)[:1]]
        names = re.findall(r"(?<=[a-z,] )[A-Z][a-z]{2,}", said)[:1]
        entities = [{"name": name, "type": "person", "description": said[:100]} for name in names]
        found = {"facts": facts, "entities": entities}
        return Reply(json.dumps({name: found.get(name, []) for name in request.schema["properties"]}))


def by_the_agent(memory: MemoryManager, exchange: Exchange, thread_id: str) -> None:
    """Hold the exchange as a turn of the default agent."""
    Agent(memory, OtherSpeaker(exchange)).call_agent(exchange.request, thread_id, timeout=None)


def by_add(memory: MemoryManager, exchange: Exchange, thread_id: str) -> None:
    """Hold the exchange as a loop of your own would."""
    memory.context(exchange.request, thread_id)
    messages = [{"role": "user", "content": exchange.request}, {"role": "assistant", "content": exchange.answer}]
    memory.add(messages, thread_id, OtherSpeaker(exchange))


WAYS = {"The default agent": by_the_agent, "`memory.add`": by_add}


def hold_threads(memory: MemoryManager, way: str, threads: Sequence[Sequence[Exchange]]) -> None:
    """Hold the threads "0", "1" and so on. They take turns, so that each can be shown records of all the others."""
    for one_of_each in zip(*threads, strict=True):
        for number, exchange in enumerate(one_of_each):
            WAYS[way](memory, exchange, str(number))


def records_of(memory: MemoryManager, thread_ids: Sequence[str]) -> set[str]:
    """Return the ids of these threads' messages, and of all that was learnt in them."""
    messages = [message.id for id in thread_ids for message in memory.conversation.all(id)]
    learnt = [record_id for id in thread_ids for record_id, _ in memory.scope.origins.in_thread(id)]
    return set(memory.find_many([*messages, *learnt]))
