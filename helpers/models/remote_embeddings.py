"""An embedding model behind an OpenAI-compatible `/embeddings` endpoint."""

from langchain_core.embeddings import Embeddings

from ..errors import ModelError
from ..text import truncate_to_tokens
from .server import Server, short_pauses

BATCH = 64  # texts in one request, unless the server refuses so many
MAY_MEAN_TOO_MANY = (400, 413, 422)  # the HTTP statuses with which servers do that
MAX_TOKENS = 2000  # of each text. A local model also reads only the start; a server would refuse the whole batch
SETTINGS = {"key": "MEMORY_EMBEDDING_API_KEY", "model": "MEMORY_EMBEDDING_MODEL", "url": "MEMORY_EMBEDDING_BASE_URL"}


class RemoteEmbeddings(Embeddings):
    """An embedding model on a server."""

    def __init__(self, model_name: str, base_url: str, api_key: str | None) -> None:
        self.model_name = model_name
        self.server = Server(base_url, api_key, setting_names=SETTINGS)
        self._batch_size = BATCH

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        """Return a vector for each text."""
        inputs = [truncate_to_tokens(text.strip(), MAX_TOKENS) or "." for text in texts]  # an empty one is refused too
        with self.server.explaining_errors():
            return self._embed_in_batches(inputs)

    def embed_query(self, text: str) -> list[float]:
        """Return the vector of one text."""
        return self.embed_documents([text])[0]

    def _embed_in_batches(self, texts: list[str]) -> list[list[float]]:
        """Return the vectors. A batch that the server refuses is halved, as servers do not publish their limits."""
        import openai

        vectors: list[list[float]] = []
        size = self._batch_size
        while batch := texts[len(vectors) : len(vectors) + size]:
            try:
                vectors += self._embed(batch)
            except openai.APIStatusError as error:
                if len(batch) == 1 or error.status_code not in MAY_MEAN_TOO_MANY:
                    raise
                size = len(batch) // 2
        self._batch_size = size  # kept only now that it has worked, since one bad text is refused at any size
        return vectors

    def _embed(self, texts: list[str]) -> list[list[float]]:
        with short_pauses():
            reply = self.server.client.embeddings.create(model=self.model_name, input=texts, encoding_format="float")
        items = sorted(reply.data, key=lambda item: item.index or 0)  # some servers give no index, and keep the order
        if len(items) != len(texts) or not all(item.embedding for item in items):
            label = self.server.label
            raise ModelError(f"{label} did not send one vector for each of {len(texts)} texts. Check its log.")
        return [[float(number) for number in item.embedding] for item in items]

    def __repr__(self) -> str:
        return f"load_embeddings({self.model_name!r}, base_url={self.server.label!r})"
