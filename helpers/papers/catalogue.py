"""The sample catalogue, which stands in for arXiv offline. Its summaries and notes are model-written."""

import json
import sqlite3
from contextlib import closing
from functools import cache

from ..errors import ToolError
from ..paths import DATA
from .paper import Paper, find_id, search_words

CATALOGUE = DATA / "papers.jsonl"


@cache
def _papers() -> dict[str, Paper]:
    if not CATALOGUE.exists():
        raise ToolError(f"The offline catalogue is missing. Copy the course's data folder to {DATA}, or go online.")
    rows = map(json.loads, CATALOGUE.read_text(encoding="utf-8").splitlines())
    return {r["arxiv_id"]: Paper(r["arxiv_id"], r["title"], r["authors"], r["submitted"], r["summary"]) for r in rows}


def paper(arxiv_id: str) -> Paper | None:
    """Return the catalogue's paper with this id, if there is one."""
    return _papers().get(arxiv_id)


def notes(arxiv_id: str) -> str | None:
    """Return longer notes on a paper, where there are some, without the title and credit that open the file."""
    path = DATA / "notes" / f"{arxiv_id}.md"
    return path.read_text(encoding="utf-8").split("\n\n", 2)[2] if paper(arxiv_id) and path.exists() else None


def search(query: str, k: int) -> list[Paper]:
    """Return the `k` best papers by keywords, as arXiv itself would. A word in a title counts five times."""
    if id := find_id(query):
        return [found] if (found := paper(id)) else []
    if not (words := search_words(query)):
        return []
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE papers USING fts5(id UNINDEXED, title, rest, tokenize='porter unicode61')")
        rows = [(p.arxiv_id, p.title, " ".join([*p.authors, p.summary])) for p in _papers().values()]
        index.executemany("INSERT INTO papers VALUES (?, ?, ?)", rows)
        best = "SELECT id FROM papers WHERE papers MATCH ? ORDER BY bm25(papers, 0, 5, 1), id LIMIT ?"
        return [_papers()[id] for (id,) in index.execute(best, (" OR ".join(f'"{word}"' for word in words), k))]
