"""The research tools: find a paper, and save it. Each result says where it came from."""

from collections.abc import Callable
from typing import Annotated

from pydantic import BeforeValidator, Field

from ..errors import ToolError
from ..files.pdf import pdf_pages
from ..memory.manager import MemoryManager
from ..settings import Settings
from ..text import one_line
from . import catalogue
from .arxiv import ArxivClient, ArxivUnavailableError
from .paper import ID_PATTERN, Paper, clean_id

# The schema shows the plain form. Prefixes, links and versions are cleaned away before it is checked.
ArxivId = Annotated[str, Field(pattern=f"^{ID_PATTERN}$"), BeforeValidator(clean_id)]
NOT_SAVED = "Nothing is saved yet. The user needs the title and the arxiv_id to choose."
# Without this, a small model goes on to describe a paper that it has not read.
NOT_SHOWN = "Nothing of it is shown here. The user can now ask questions about it."
# Many requests give only a paper's name, or say "it". Those match no description, but they do match these.
PAPER_EXAMPLES = {
    "arxiv_search_candidates": [
        "Find me research on coral reefs.",
        "I would like to get the BERT paper.",
        "Someone recommended AlexNet. Could you look it up?",
        "Is there a study on sleep?",
    ],
    "fetch_and_save_paper_to_kb_db": [
        "Download this paper.",
        "Could you save its full text?",
        "Yes, keep that one for me.",
        "Put it in my collection.",
    ],
}


def paper_tools(memory: MemoryManager, settings: Settings, offline: bool) -> list[Callable[..., str]]:
    """Return the tools that find a paper and save it."""
    arxiv = ArxivClient(settings.arxiv_api_url, settings.arxiv_pdf_url, offline)

    def arxiv_search_candidates(query: str, k: Annotated[int, Field(ge=1, le=10)] = 3) -> str:
        """Find a paper on arXiv by title or topic. Lists candidates with their ids, and saves nothing.

        Args:
            query: A title, a name or a few keywords.
            k: How many candidates to list.
        """
        try:
            papers = arxiv.search(query, k)
            origin = "arXiv"
        except ArxivUnavailableError as reason:
            papers = catalogue.search(query, k)
            origin = f"the offline catalogue ({reason})"
        if not papers:
            return f"No paper in {origin} matches {query!r}. Try other words."
        return "\n".join([f"Found in {origin}, best match first:", *map(_describe, papers), NOT_SAVED])

    def fetch_and_save_paper_to_kb_db(arxiv_id: ArxivId) -> str:
        """Save the full content of a paper to the knowledge base. Downloads its PDF from arXiv.

        Args:
            arxiv_id: An id from a search, or from the user.
        """
        try:
            paper = arxiv.paper(arxiv_id)
            pages = pdf_pages(arxiv.pdf(arxiv_id), f"The PDF of {arxiv_id}")
        except ArxivUnavailableError as reason:
            return save_from_catalogue(arxiv_id, str(reason))
        ids = memory.knowledge_base.write_document(pages, f"arXiv:{arxiv_id}", _about(paper))
        size = f"{len(pages)} pages, {len(ids)} passages"
        return f'Saved "{paper.title}" ({arxiv_id}) to the knowledge base: {size}. {NOT_SHOWN}'

    def save_from_catalogue(arxiv_id: str, reason: str) -> str:
        if (paper := catalogue.paper(arxiv_id)) is None:
            raise ToolError(f"{arxiv_id} is not in the offline catalogue, and {reason}. Try again when online.")
        notes = catalogue.notes(arxiv_id)
        what, text = ("notes", notes) if notes else ("summary", f"{paper.title}. {paper.summary}")
        # A source of its own, so that it never replaces the real text.
        ids = memory.knowledge_base.write_document(text, f"model-written {what} on arXiv:{arxiv_id}", _about(paper))
        return (
            f'Saved "{paper.title}" ({arxiv_id}) to the knowledge base, in {len(ids)} passage{"s" * (len(ids) > 1)}. '
            f"The text is the offline catalogue's {what}, not the PDF ({reason}). {NOT_SHOWN}"
        )

    return [arxiv_search_candidates, fetch_and_save_paper_to_kb_db]


def _describe(paper: Paper) -> str:
    authors = paper.authors[0] + (" et al." if len(paper.authors) > 1 else "") if paper.authors else "unknown authors"
    return f'"{paper.title}", arxiv_id {paper.arxiv_id}, by {authors}, {paper.submitted[:4]}. {one_line(paper.summary)}'


def _about(paper: Paper) -> dict[str, str]:
    return {"arxiv_id": paper.arxiv_id, "title": paper.title}
