"""The tokens of a turn that a model server's prefix cache has not seen, for a user with 150 facts and a long history.

It counts every call of the turn, with its tools and its schema. It needs no chat model.
"""

import json
from os.path import commonprefix
from statistics import fmean
from typing import Any, NamedTuple

from helpers import (
    Agent,
    ChatModel,
    MemoryManager,
    Reply,
    Request,
    Toolbox,
    estimate_tokens,
    open_memory,
    register_common_tools,
)

from .locomo import DOWNLOAD, load, remember_observations
from .recall import Cache, CachedEmbeddings, data_file, options

FACTS = 150
WINDOW = 128_000
ANSWER = " ".join(["This sentence stands in for a part of the answer."] * 6)

# Model-written, and each is said once. A statement has the importance that the stand-in gives it.
SMALL_TALK = ["hi", "Thanks, that helps.", "ok", "Good morning!"]
UNRELATED = ["What is the capital of Peru?", "Convert 5 miles to km.", "Explain how vaccines work.", "Sort this list."]
STATEMENTS = {
    "I have started to learn the cello.": "mid",
    "I am allergic to sesame.": "high",
    "My sister has moved to Leeds.": "mid",
    "I bought a blue bicycle.": "mid",
    "I cycle to work on Fridays.": "mid",
    "I want short answers.": "high",
}
QUESTIONS = 12  # of LoCoMo's own


class CachingModel(ChatModel):
    """Stands in for a model whose server keeps every prompt. It learns each of the statements as a fact."""

    def __init__(self) -> None:
        super().__init__("stand-in", WINDOW)
        self.seen = [""]
        self.tokens = 0
        self.new_tokens = 0

    def send(self, request: Request) -> Reply:
        messages = [f"{message['role']}: {message['content']}" for message in request.messages]
        text = "\n".join([json.dumps([request.tools, request.schema]), *messages])
        cached = max(len(commonprefix([text, earlier])) for earlier in self.seen)  # noqa: RUF071
        self.seen.append(text)
        self.tokens += estimate_tokens(text)
        self.new_tokens += estimate_tokens(text[cached:])
        if not request.schema:
            return Reply(ANSWER)
        said = [statement for statement in STATEMENTS if f"User: {statement}\n" in messages[-1]]
        facts = [{"quote": each, "fact": each, "importance": STATEMENTS[each]} for each in said]
        return Reply(json.dumps({"facts": facts, "verdicts": []}))


class Measured(NamedTuple):
    kind: str
    tokens: int
    new_tokens: int


def converse(memory: MemoryManager, sample: dict[str, Any]) -> list[Measured]:
    """Hold one thread, in which the kinds of turn are mixed. Its first turn, which fills the cache, is left out."""
    questions = [question.text for question in load(memory, sample)][:QUESTIONS]
    remember_observations(memory, sample, FACTS)
    kinds = {
        "A question about the history": questions,
        "Small talk": SMALL_TALK,
        "An unrelated request": UNRELATED,
        "A new fact": [text for text, importance in STATEMENTS.items() if importance != "high"],
        "A new standing fact": [text for text, importance in STATEMENTS.items() if importance == "high"],
    }
    turns = [((n + 0.5) / len(texts), kind, text) for kind, texts in kinds.items() for n, text in enumerate(texts)]

    llm = CachingModel()
    toolbox = Toolbox(memory, llm)
    register_common_tools(toolbox, offline=True)
    agent = Agent(memory, llm, toolbox)
    agent.call_agent("Hello again.", "new")
    measured = []
    for _, kind, text in sorted(turns):
        llm.tokens = llm.new_tokens = 0
        agent.call_agent(text, "new")
        measured.append(Measured(kind, llm.tokens, llm.new_tokens))
    return measured


def main(argv: list[str] | None = None) -> None:
    arguments = options(__doc__).parse_args(argv)
    samples = json.loads(data_file(arguments.data, "locomo10.json", DOWNLOAD).read_text(encoding="utf-8"))
    embeddings = CachedEmbeddings(Cache(arguments.cache))
    measured = []
    for sample in samples[2:4]:  # one from each half, and both have enough observations
        with open_memory(":memory:", "reader", embeddings) as memory:
            measured += converse(memory, sample)

    groups = {kind: [turn for turn in measured if turn.kind == kind] for kind, _, _ in measured}
    print("| Turn | Turns | Tokens sent, mean | Not in the cache, mean | Most |\n|---|---|---|---|---|")
    for kind, turns in (groups | {"All": measured}).items():
        new = [turn.new_tokens for turn in turns]
        sent = fmean(turn.tokens for turn in turns)
        print(f"| {kind} | {len(turns)} | {sent:,.0f} | {fmean(new):,.0f} | {max(new):,} |")


if __name__ == "__main__":
    main()
