"""A client for arXiv's API and PDFs, which keeps to its rate limit and gives up quickly."""

import io
import threading
import time
from typing import Any
from urllib.parse import urlsplit
from xml.sax import SAXParseException

import feedparser
import httpx2

from ..errors import ToolError
from .paper import Paper, find_id, search_words

PAUSE_SECONDS = 3  # arXiv's terms allow one request in three seconds
ATTEMPTS = 2
DOWNLOAD_SECONDS = 90
MAX_BYTES = 50_000_000
CACHE_SECONDS = 3600  # arXiv asks clients to cache, as its results change once a day
ARXIV_HOSTS = ("arxiv.org", "export.arxiv.org", "www.arxiv.org")  # one site, which redirects among them

_one_at_a_time = threading.Lock()
_last_request: dict[str, float] = {}
_not_before: dict[str, float] = {}  # for a site that has asked us to stay away


class ArxivUnavailableError(ToolError):
    """arXiv gave no usable answer, so the catalogue is worth trying."""


class ArxivClient:
    """Searches arXiv and fetches its papers. It remembers what it has seen, to save requests."""

    def __init__(self, api_url: str, pdf_url: str, offline: bool = False) -> None:
        self.api_url = api_url
        self.pdf_url = pdf_url.rstrip("/")
        self.offline = offline
        self._seen: dict[str, Paper] = {}
        self._searches: dict[tuple[str, int], tuple[float, list[Paper]]] = {}

    def search(self, query: str, k: int) -> list[Paper]:
        """Return up to `k` papers. An empty answer is never cached: arXiv sometimes gives one to a good query."""
        asked_at, papers = self._searches.get((query, k), (0.0, []))
        if not papers or time.monotonic() > asked_at + CACHE_SECONDS:
            papers = self._search(query, k)
            self._searches[query, k] = time.monotonic(), papers
        return papers

    def _search(self, query: str, k: int) -> list[Paper]:
        if id := find_id(query):
            return self._feed(id_list=id) or self._feed(id_list=id)
        if not (terms := [f"all:{word}" for word in search_words(query)]):
            return []
        strict = self._feed(search_query=" AND ".join(terms), max_results=k)
        return (strict or self._feed(search_query=" OR ".join(terms), max_results=k))[:k]

    def paper(self, arxiv_id: str) -> Paper:
        """Return the details of one paper."""
        for _ in range(ATTEMPTS):
            if arxiv_id not in self._seen:
                self._feed(id_list=arxiv_id)
        if arxiv_id not in self._seen:
            raise ToolError(f"arXiv has no paper {arxiv_id}. Search for it, to get the right id.")
        return self._seen[arxiv_id]

    def pdf(self, arxiv_id: str) -> bytes:
        """Return a paper's PDF."""
        status, body = self._get(f"{self.pdf_url}/{arxiv_id}")
        if status in (404, 410):
            raise ToolError(f"arXiv has no PDF for {arxiv_id} (HTTP {status}). It may have been withdrawn.")
        if status != 200:
            raise ArxivUnavailableError(f"arXiv refused the download, HTTP {status}")
        if b"%PDF" not in body[:1024]:
            raise ArxivUnavailableError("arXiv sent a web page in place of the PDF")
        return body

    def _feed(self, **query: Any) -> list[Paper]:
        status, body = self._get(self.api_url, query)
        feed = feedparser.parse(io.BytesIO(body))  # given bare bytes, it would try them as a file name
        for entry in feed.entries:
            if "/api/errors" in entry.get("id", ""):  # an error arrives dressed as a paper
                raise ToolError(f"arXiv refused the request: {entry.get('summary')}. Correct it, and try again.")
        if status != 200 or not str(feed.get("version")).startswith("atom"):
            raise ArxivUnavailableError(f"arXiv's reply was not a list of papers, HTTP {status}")
        if isinstance(feed.get("bozo_exception"), SAXParseException):  # feedparser would hand over half an entry
            raise ArxivUnavailableError("arXiv's reply was cut off or malformed")
        titled = [entry for entry in feed.entries if entry.get("title")]
        papers = [_paper(id, entry) for entry in titled if (id := find_id(entry.get("id")))]
        self._seen.update({paper.arxiv_id: paper for paper in papers})
        return papers

    def _get(self, url: str, query: dict[str, Any] | None = None) -> tuple[int, bytes]:
        if self.offline:
            raise ArxivUnavailableError("offline mode is on")
        for _ in range(ATTEMPTS):
            try:
                status, body = _download_in_turn(url, query)
            except httpx2.HTTPError as error:
                raise ArxivUnavailableError(f"arXiv could not be reached: {type(error).__name__}") from error
            if status != 429 and status < 500:
                return status, body
        raise ArxivUnavailableError(f"arXiv is busy, HTTP {status}")


def _download_in_turn(url: str, query: dict[str, Any] | None) -> tuple[int, bytes]:
    host = _site(url)
    with _one_at_a_time:
        if (wait := _not_before.get(host, 0) - time.monotonic()) > PAUSE_SECONDS:
            raise ArxivUnavailableError(f"arXiv is busy, and asks us to wait {wait:.0f} seconds")
        if host in _last_request:
            time.sleep(max(0, _last_request[host] + PAUSE_SECONDS - time.monotonic()))
        try:
            return _download(url, query)
        finally:
            _last_request[host] = time.monotonic()


def _download(url: str, query: dict[str, Any] | None) -> tuple[int, bytes]:
    def stay_on_site(request: httpx2.Request) -> None:
        if _site(str(request.url)) != _site(url) or request.url.scheme not in ("https", urlsplit(url).scheme):
            raise ArxivUnavailableError(f"arXiv's address leads to {request.url.host}; is a wifi login needed?")

    body = bytearray()
    deadline = time.monotonic() + DOWNLOAD_SECONDS
    client = httpx2.Client(
        timeout=httpx2.Timeout(15, connect=5), follow_redirects=True, event_hooks={"request": [stay_on_site]}
    )
    with client, client.stream("GET", url, params=query) as response:
        if response.is_error and (seconds := response.headers.get("Retry-After", "")).isdecimal():
            _not_before[_site(url)] = time.monotonic() + min(float(seconds), CACHE_SECONDS)
        for block in response.iter_bytes():
            body += block
            if len(body) > MAX_BYTES:
                raise ToolError(f"{url} is over the limit of {MAX_BYTES // 10**6} MB. Choose another paper.")
            if time.monotonic() > deadline:
                raise ArxivUnavailableError(f"the download took over {DOWNLOAD_SECONDS} seconds")
        return response.status_code, bytes(body)


def _site(url: str) -> str:
    """Return the host and port, which a redirect may not leave."""
    site = urlsplit(url).netloc.lower()
    return ARXIV_HOSTS[0] if site in ARXIV_HOSTS else site


def _paper(arxiv_id: str, entry: Any) -> Paper:
    title, summary = (" ".join(entry.get(field, "").split()) for field in ("title", "summary"))
    authors = [author.get("name", "") for author in entry.get("authors", [])]
    return Paper(arxiv_id, title, authors, entry.get("published", "")[:10], summary)
