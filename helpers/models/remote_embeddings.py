"""An embedding model behind an OpenAI-compatible `/embeddings` endpoint."""

from langchain_core.embeddings import Embeddings

from ..errors import ModelError
from ..text import truncate_to_tokens
from .server import Server

BATCH = 64  # texts in one request
MAX_TOKENS = 2000  # of each text. A local model also reads only the start; a server would refuse the whole batch
SETTINGS = {"key": "MEMORY_EMBEDDING_API_KEY", "model": "MEMORY_EMBEDDING_MODEL", "url": "MEMORY_EMBEDDING_BASE_URL"}


class RemoteEmbeddings(Embeddings):
    """An embedding model on a server."""

    def __init__(self, model_name: str, base_url: str, api_key: str | None) -> None:
        self.model_name = model_name
        self.server = Server(base_url, api_key, setting_names=SETTINGS)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        """Return a vector for each text."""
        inputs = [truncate_to_tokens(text.strip(), MAX_TOKENS) or "." for text in texts]  # an empty one is refused too
        with self.server.explaining_errors():
            batches = [self._embed(inputs[start : start + BATCH]) for start in range(0, len(inputs), BATCH)]
        return [vector for batch in batches for vector in batch]

    def embed_query(self, text: str) -> list[float]:
        """Return the vector of one text."""
        return self.embed_documents([text])[0]

    def _embed(self, texts: list[str]) -> list[list[float]]:
        create = self.server.client.embeddings.create
        reply = self.server.retrying(lambda: create(model=self.model_name, input=texts, encoding_format="float"))
        items = sorted(reply.data, key=lambda item: item.index or 0)  # some servers give no index, and keep the order
        if len(items) != len(texts) or not all(item.embedding for item in items):
            label = self.server.label
            raise ModelError(f"{label} did not send one vector for each of {len(texts)} texts. Check its log.")
        return [[float(number) for number in item.embedding] for item in items]

    def __repr__(self) -> str:
        return f"load_embeddings({self.model_name!r}, base_url={self.server.label!r})"
