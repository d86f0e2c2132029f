"""Web search through Tavily. What it finds is stored, so the same question needs no second search."""

from collections.abc import Callable

import httpx2

from ..errors import ToolError
from ..memory.manager import MemoryManager
from ..settings import Settings
from ..text import one_line

RESULTS = 5
LONGEST_QUERY = 400  # characters; Tavily refuses more
ADVICE = {
    400: "It refused the query. Use other words.",
    401: "Check TAVILY_API_KEY.",
    403: "Check TAVILY_API_KEY.",
    422: "It refused the query. Use other words.",
    429: "Wait a minute, and try again.",
    432: "Check the plan's limits.",
    433: "Check the plan's limits.",
}


def web_tools(memory: MemoryManager, settings: Settings) -> list[Callable[..., str]]:
    """Return `search_web`, if there is a key for it."""
    if settings.tavily_api_key is None:
        return []
    headers = {"Authorization": f"Bearer {settings.tavily_api_key.get_secret_value().strip()}"}

    def search_web(query: str) -> str:
        """Search the web for news and current facts. What is found is saved to the knowledge base.

        Args:
            query: What to search for.
        """
        if len(query) > LONGEST_QUERY:
            raise ToolError(f"The query has {len(query)} characters, and the limit is {LONGEST_QUERY}. Shorten it.")
        asked = {"query": query, "max_results": RESULTS}
        try:
            response = httpx2.post(settings.tavily_url, json=asked, headers=headers, timeout=20).raise_for_status()
            results = [r for r in response.json()["results"] if (r["content"] or "").strip()]
            pages = [(r["url"], r.get("title") or "", r["content"]) for r in results]
        except httpx2.HTTPStatusError as error:
            status = error.response.status_code
            raise ToolError(f"Tavily answered HTTP {status}. {ADVICE.get(status, 'Try again later.')}") from None
        except (httpx2.HTTPError, ValueError, KeyError, TypeError) as error:  # its text could quote the key
            raise ToolError(f"The web search failed ({type(error).__name__}). Check the connection.") from None
        details = [{"source": url, "title": title, "retrieved_at": memory.stamps.now()} for url, title, _ in pages]
        memory.write_knowledge_base([content for _, _, content in pages], details)
        return "\n".join(f"{title} ({url}): {one_line(text, 500)}" for url, title, text in pages) or "Nothing found."

    return [search_web]
