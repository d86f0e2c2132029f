"""What the recall benchmarks share: their options, their data files, and a cache of the models' outputs."""

import argparse
import hashlib
import json
import sqlite3
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

from langchain_core.embeddings import Embeddings
from tokenizers import Tokenizer

from helpers import MemoryManager, estimate_tokens, load_embeddings
from helpers.evaluation import Question
from helpers.retrieval import Reranker, load_reranker
from helpers.retrieval.rerank import RERANKING_MODEL
from helpers.text import escape_for_prompt


def options(description: str | None, *, needs_data: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    if needs_data:
        parser.add_argument("--data", type=Path, default=Path(), help="the folder with the downloaded files")
    parser.add_argument("--cache", default=":memory:", help="a file for the models' outputs, to resume or rerun from")
    return parser


def data_file(data: Path, name: str, how_to_get_it: str) -> Path:
    """The file in the folder `data`, or `data` itself if that is a file."""
    if not (path := data if data.is_file() else data / name).is_file():
        sys.exit(f"Error: {path} is missing. {how_to_get_it} Then pass its folder with --data.")
    return path


class Cache:
    """Outputs by input. Only models are cached: every search runs afresh."""

    def __init__(self, path: str) -> None:
        self._file = sqlite3.connect(path, timeout=60, check_same_thread=False)
        self._file.execute("CREATE TABLE IF NOT EXISTS outputs (key TEXT PRIMARY KEY, value TEXT)")

    def outputs(self, model: str, texts: list[str], compute: Callable[[list[str]], Sequence[Any]]) -> list[Any]:
        keys = {text: hashlib.sha256(json.dumps([model, text]).encode()).hexdigest() for text in texts}
        if missing := [text for text, key in keys.items() if self._get(key) is None]:
            rows = [(keys[text], json.dumps(output)) for text, output in zip(missing, compute(missing), strict=True)]
            with self._file:
                self._file.executemany("INSERT OR REPLACE INTO outputs VALUES (?, ?)", rows)
        return [json.loads(self._get(keys[text])[0]) for text in texts]

    def _get(self, key: str) -> Any:
        return self._file.execute("SELECT value FROM outputs WHERE key = ?", (key,)).fetchone()

    def close(self) -> None:
        self._file.close()

    def reranker(self) -> Reranker:
        model = load_reranker()
        return lambda query, texts: self.outputs(f"{RERANKING_MODEL} {query}", texts, lambda new: model(query, new))


class CachedEmbeddings(Embeddings):
    """The embedding model of the settings."""

    def __init__(self, cache: Cache) -> None:
        self._cache, self._model = cache, load_embeddings()

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._cache.outputs(repr(self._model), texts, self._model.embed_documents)

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]


class Cost(NamedTuple):
    """What one call of `memory.context` took."""

    text: str
    seconds: float  # of CPU time, with the question already embedded


def share_in_context(memory: MemoryManager, question: Question, tokens: int, costs: list[Cost]) -> float:
    """Return the share of a question's evidence that a context shows, and add the call's cost to `costs`.

    Evidence is a message's id or some of its words. A message that is cut, or shown by one passage, does not count.
    """
    memory.stores.embeddings.embed_query(question.text)
    started = time.process_time()
    context = memory.context(question.text, max_tokens=tokens)
    text = str(context)
    costs.append(Cost(text, time.process_time() - started))

    shown = _squeezed(text)
    quoted = {hit.id: hit.text for hit in context.hits}
    wanted = [quoted.get(each) if each.startswith("msg_") else each for each in question.evidence]
    return fmean(words is not None and _squeezed(escape_for_prompt(words)) in shown for words in wanted)


def _squeezed(text: str) -> str:
    return " ".join(text.casefold().split())


def print_costs(costs: Sequence[Cost], tokenizer_file: Path | None) -> None:
    """Print the time and size of the contexts. With a tokenizer, also print their true size."""
    print(f"A context takes a median of {1000 * median(cost.seconds for cost in costs):.0f} ms of CPU time.")
    sizes = {"the estimate": [estimate_tokens(cost.text) for cost in costs]}
    if tokenizer_file:
        tokenizer = Tokenizer.from_file(str(tokenizer_file))
        sizes["the tokenizer"] = [len(tokenizer.encode(cost.text, add_special_tokens=False)) for cost in costs]
    for counter, counts in sizes.items():
        print(f"By {counter}, it has a mean of {fmean(counts):,.0f} tokens, and at most {max(counts):,}.")


def print_table(heading: Sequence[str], rows: Mapping[str, Sequence[float]]) -> None:
    print(f"| {' | '.join(heading)} |\n{'|---' * len(heading)}|")
    for name, scores in rows.items():
        print(f"| {name} | {' | '.join(f'{score:.3f}' for score in scores)} |")
    print(flush=True)
