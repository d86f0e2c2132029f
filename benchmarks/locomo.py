"""Recall of evidence turns on LoCoMo, through `memory.search` and `memory.context`."""

import json
import re
import sys
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from langchain_core.embeddings import Embeddings

from helpers import MemoryManager, open_memory
from helpers.evaluation import Question, evaluate_retrieval

from .recall import Cache, CachedEmbeddings, Cost, data_file, options, print_costs, print_table, share_in_context

DOWNLOAD = "Download https://raw.githubusercontent.com/snap-research/locomo/main/data/locomo10.json (CC BY-NC 4.0)."
CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}  # category 5 has no answers
K = 10
TOKENS = 2000
IN_CONTEXT = "`memory.context`"


def turns(conversation: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Messages by LoCoMo's id. A sitting is a thread. Both speakers are people, so both have the role of user."""
    found = {}
    for sitting in (key for key in conversation if re.fullmatch(r"session_\d+", key)):
        time = datetime.strptime(conversation[f"{sitting}_date_time"], "%I:%M %p on %d %B, %Y")
        for turn in conversation[sitting]:
            caption = f" [Image: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            said = {"content": turn["text"] + caption, "name": turn["speaker"], "timestamp": time}
            found[turn["dia_id"]] = {**said, "role": "user", "thread_id": sitting}
    return found


def load(memory: MemoryManager, sample: dict[str, Any]) -> list[Question]:
    """Store one conversation, and return its questions that have evidence in it."""
    messages = turns(sample["conversation"])
    ids = dict(zip(messages, memory.conversation.write_many(messages.values()), strict=True))
    questions = []
    for asked in sample["qa"]:
        evidence = {ids[turn] for turn in re.findall(r"D\d+:\d+", " ".join(asked["evidence"])) if turn in ids}
        if evidence and asked["category"] in CATEGORIES:
            questions.append(Question(asked["question"], sorted(evidence), category=CATEGORIES[asked["category"]]))
    return questions


def remember_observations(memory: MemoryManager, sample: dict[str, Any], count: int) -> None:
    """Store the first of LoCoMo's own observations as facts. One in five is a standing fact."""
    sittings = sample["observation"].values()
    observations = [each[0] for sitting in sittings for of_a_speaker in sitting.values() for each in of_a_speaker]
    for number, text in enumerate(observations[:count]):
        memory.remember(text, importance="mid" if number % 5 else "high")


class Scored(NamedTuple):
    """The share of one question's evidence that was found."""

    share: float
    category: str
    is_held_out: bool


def shares(
    sample: dict[str, Any], embeddings: Embeddings, searches: dict[str, dict[str, Any]], costs: list[Cost]
) -> dict[str, list[tuple[Question, float]]]:
    """Return the share of each question's evidence that each search finds, and that a context shows."""
    with TemporaryDirectory() as folder, open_memory(Path(folder, "locomo.db"), "reader", embeddings) as memory:
        questions = load(memory, sample)
        found = {}
        for name, how in searches.items():
            outcomes = evaluate_retrieval(memory, questions, K, **how).outcomes
            found[name] = [(outcome.question, outcome.recall) for outcome in outcomes]
        found[IN_CONTEXT] = [(question, share_in_context(memory, question, TOKENS, costs)) for question in questions]
        return found


def print_scores(title: str, scores: dict[str, list[Scored]]) -> None:
    """Print a row of means for each name: of all questions, of each half, and of each category."""
    rows = {}
    for name, whole in scores.items():
        tuning = [each for each in whole if not each.is_held_out]
        held_out = [each for each in whole if each.is_held_out]
        by_category = [[each for each in whole if each.category == category] for category in CATEGORIES.values()]
        rows[name] = [fmean(each.share for each in group) for group in (whole, tuning, held_out, *by_category)]
    counts = [f"All {len(whole):,}", f"Tuning half, {len(tuning)}", f"Held-out half, {len(held_out)}"]
    print_table([title, *counts, *map(str.capitalize, CATEGORIES.values())], rows)


def main(argv: list[str] | None = None) -> None:
    parser = options(__doc__)
    parser.add_argument("--rerank", action="store_true", help="also rerank, which reads 30,000 pairs of texts")
    parser.add_argument("--tokenizer", type=Path, help="a model's tokenizer.json, to check the estimate of tokens")
    arguments = parser.parse_args(argv)
    samples = json.loads(data_file(arguments.data, "locomo10.json", DOWNLOAD).read_text(encoding="utf-8"))
    cache = Cache(arguments.cache)
    searches: dict[str, dict[str, Any]] = {"Vector": {"strategy": "vector"}, "Keyword": {"strategy": "keyword"}}
    searches["Hybrid (the default)"] = {}
    if arguments.rerank:
        searches["Hybrid, reranked"] = {"rerank": cache.reranker()}

    # The weights were chosen on the first, third, fifth, seventh and ninth conversations.
    scores: defaultdict[str, list[Scored]] = defaultdict(list)
    costs: list[Cost] = []
    embeddings = CachedEmbeddings(cache)
    for number, sample in enumerate(samples):
        print(f"Conversation {number + 1} of {len(samples)}", file=sys.stderr, flush=True)
        for name, found in shares(sample, embeddings, searches, costs).items():
            scores[name] += [Scored(share, question.category, number % 2 == 1) for question, share in found]

    print_scores(f"LoCoMo, recall@{K}", {name: scores[name] for name in searches})
    print_scores(f"LoCoMo, evidence in {TOKENS:,} tokens", {IN_CONTEXT: scores[IN_CONTEXT]})
    print_costs(costs, arguments.tokenizer)


if __name__ == "__main__":
    main()
