"""Recall on chats between a user and an assistant, with long messages and no names or dates.

The chats in `chats.json` are fiction, and they and their labels are model-written.
"""

from pathlib import Path
from statistics import fmean
from typing import Any

from helpers import MemoryManager, open_memory
from helpers.evaluation import Question, evaluate_retrieval, load_conversations, load_questions

from .recall import Cache, CachedEmbeddings, options, print_table, share_in_context

CHATS = Path(__file__).with_suffix(".json")
DEPTHS = (1, 3, 5, 10)
BUDGETS = (500, 1000, 2000)  # tokens


def plain_vectors(memory: MemoryManager, questions: list[Question]) -> list[float]:
    """The baseline: one vector for each whole message, which is how the knowledge base stores a text."""
    memory.write_knowledge_base([message.content for message in memory.conversation.all()])
    found = [memory.search(question.text, k=max(DEPTHS), strategy="vector") for question in questions]
    return [
        fmean(
            fmean(any(words in hit.text for hit in hits[:k]) for words in question.evidence)
            for question, hits in zip(questions, found, strict=True)
        )
        for k in DEPTHS
    ]


def in_contexts(memory: MemoryManager, questions: list[Question]) -> list[float]:
    """Return the mean share of the evidence that `memory.context` shows, for each budget."""
    return [fmean(share_in_context(memory, question, tokens, []) for question in questions) for tokens in BUDGETS]


def main(argv: list[str] | None = None) -> None:
    parser = options(__doc__, needs_data=False)
    parser.add_argument("--rerank", action="store_true", help="also rerank")
    arguments = parser.parse_args(argv)
    cache, questions = Cache(arguments.cache), load_questions(CHATS)
    searches: dict[str, dict[str, Any]] = {"Vector": {"strategy": "vector"}, "Keyword": {"strategy": "keyword"}}
    searches["Hybrid (the default)"] = {}
    if arguments.rerank:
        searches["Hybrid, reranked"] = {"rerank": cache.reranker()}

    halves = {"tuning": questions[::2], "held-out": questions[1::2]}
    with open_memory(":memory:", "reader", CachedEmbeddings(cache)) as memory:
        load_conversations(memory, CHATS)
        # This comes first, since the baseline copies every message into the knowledge base.
        in_context = {f"{len(half)} {label} questions": in_contexts(memory, half) for label, half in halves.items()}
        for label, half in halves.items():
            rows = {"One vector for each message": plain_vectors(memory, half)}
            for name, how in searches.items():
                report = evaluate_retrieval(memory, half, max(DEPTHS), **how)
                rows[name] = [report.at(k).recall for k in DEPTHS]
            print_table([f"Chats, {len(half)} {label} questions", *(f"Recall@{k}" for k in DEPTHS)], rows)
    print_table(["Chats, evidence in `memory.context`", *(f"{tokens:,} tokens" for tokens in BUDGETS)], in_context)


if __name__ == "__main__":
    main()
