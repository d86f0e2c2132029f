"""Embedding models side by side: recall of facts in four languages, and whether the floors of relevance follow them.

python -m benchmarks.embedders [MODEL ...]     any model but the default needs PyTorch
"""

import json
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer
from langchain_core.embeddings import Embeddings

from helpers import connect_memory, load_embeddings, load_papers, open_memory

from .recall import print_table

MODELS = ["all-MiniLM-L6-v2", "paraphrase-multilingual-MiniLM-L12-v2"]
PAPERS = 20

# All of this is model-written. Each pair is a fact, and a question that it answers.
PAIRS: dict[str, list[list[str]]] = json.loads(Path(__file__).with_name("languages.json").read_text(encoding="utf-8"))
UNRELATED = [
    "Suggest a dessert.",
    "My knee hurts when I run.",
    "Who painted the ceiling of the Sistine Chapel?",
    "Order more printer paper.",
    "How long does a flight to Tokyo take?",
    "Tell me a joke about penguins.",
    "When should I prune an apple tree?",
    "Cancel my gym membership.",
    "What does a mortgage cost these days?",
    "Good night!",
]
TITLE_WORDS = {  # a question, and some words of the title that it is after
    "How can a generator look things up in documents?": "Retrieval-Augmented",
    "Can a model write database queries?": "Text-to-SQL",
    "Which paper combines thinking with taking actions?": "ReAct",
    "How well does a model condense newspaper articles?": "News Summarization",
    "Are chatbots any good at making plans?": "Still Can't Plan",
}


def right_fact_first(embeddings: Embeddings) -> list[float]:
    """Return the share of questions whose fact is found first: in each language, and then across two languages."""
    shares = {}
    with connect_memory(":memory:", embeddings) as client:
        for language, pairs in PAIRS.items():
            for fact, _ in pairs:
                client.user(language).remember(fact)
        for stored, asked in product(PAIRS, repeat=2):
            memory = client.user(stored)
            found = [memory.facts.recall(question, 1, strengthen=False) for _, question in PAIRS[asked]]
            outcomes = zip(found, PAIRS[stored], strict=True)
            shares[stored, asked] = fmean([hit.text for hit in hits] == [fact] for hits, (fact, _) in outcomes)
    across = fmean(share for (stored, asked), share in shares.items() if stored != asked)
    return [*(shares[language, language] for language in PAIRS), across]


def passages_shown(embeddings: Embeddings) -> str:
    """Say what a context shows of some titles, for requests on other subjects and for questions about one."""
    with open_memory(":memory:", "ana", embeddings) as memory:
        memory.write_knowledge_base([paper["title"] for paper in load_papers()][:PAPERS])
        strays = [len(memory.context(request).hits) for request in UNRELATED]
        found = sum(words in str(memory.context(question)) for question, words in TITLE_WORDS.items())
    return f"passages for each unrelated request: {strays}; {found} of {len(TITLE_WORDS)} questions get their title"


def main(models: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    embedders = {name: load_embeddings(name) for name in models or MODELS}
    rows = {name: right_fact_first(embeddings) for name, embeddings in embedders.items()}
    print_table(["The right fact comes first", *PAIRS, "Across two languages"], rows)
    for name, embeddings in embedders.items():
        print(f"{name}: {passages_shown(embeddings)}")


if __name__ == "__main__":
    typer.run(main)
