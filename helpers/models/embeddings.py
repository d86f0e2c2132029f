"""The embedding model, which turns text into vectors."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
from langchain_core.embeddings import Embeddings

from ..checks import check_text
from ..errors import ModelError
from ..forks import ForkAware, ForkSafeLock, keep_forever
from ..settings import Settings, load_settings
from .hub import ONNX_MODEL, TOKENIZER, load_with_pytorch, onnx_folder
from .remote_embeddings import RemoteEmbeddings
from .server import Server

T = TypeVar("T")

MAX_TOKENS = 256  # the default model reads this much of a text, and ignores the rest
BATCH_TOKENS = 1024  # in one run of an ONNX model; larger batches are no faster on a CPU, and take more memory


def load_embeddings(
    model_name: str | None = None, *, base_url: str | None = None, api_key: str | None = None
) -> Embeddings:
    """Return a sentence-transformers model, by its Hub name or its folder, or a model on an OpenAI-compatible server.

    What is left out comes from `MEMORY_EMBEDDING_MODEL`, `MEMORY_EMBEDDING_BASE_URL` and `MEMORY_EMBEDDING_API_KEY`.
    """
    settings = load_settings()
    name = check_text(model_name or settings.embedding_model, "The embedding model's name")
    if url := base_url or settings.embedding_base_url:
        return RemoteEmbeddings(name, url, api_key or _key_for(url, settings))
    if "/" not in name and not Path(name).is_dir():
        name = f"sentence-transformers/{name}"
    return _LOCAL_MODELS.setdefault(name, LocalEmbeddings(name))


def _key_for(url: str, settings: Settings) -> str | None:
    """Return the configured key, which goes only to the server that it was set for."""
    key = settings.embedding_api_key if url == settings.embedding_base_url else None
    if not key and Server(url, None).is_openai and Server(settings.base_url or url, None).is_openai:
        key = settings.api_key
    return key.get_secret_value() if key else None


class LocalEmbeddings(Embeddings):
    """An embedding model on this computer. It is loaded at the first call, and once in each process."""

    identified_by_name = True  # see stores/format.py

    def __init__(self, model_name: str) -> None:
        self.model_name = model_name
        self._lock = ForkSafeLock()  # PyTorch's tokenizer cannot be shared between threads

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        """Return a vector for each text."""
        with self._lock:
            return self._embed(texts)

    def embed_query(self, text: str) -> list[float]:
        """Return the vector of one text."""
        return self.embed_documents([text])[0]

    @cached_property
    def _embed(self) -> Callable[[list[str]], list[list[float]]]:
        if folder := onnx_folder(self.model_name):
            model = OnnxModel(folder, MAX_TOKENS)
            return lambda texts: model.run(texts, _mean_pooled)

        def build(offline: bool) -> Embeddings:
            from langchain_huggingface import HuggingFaceEmbeddings

            return HuggingFaceEmbeddings(model_name=self.model_name, model_kwargs={"local_files_only": offline})

        otherwise = "Or set MEMORY_EMBEDDING_MODEL and MEMORY_EMBEDDING_BASE_URL for an OpenAI-compatible server."
        return load_with_pytorch(self.model_name, build, otherwise).embed_documents

    def __repr__(self) -> str:
        return f"load_embeddings({self.model_name!r})"


_LOCAL_MODELS: dict[str, LocalEmbeddings] = {}


def _mean_pooled(token_vectors: np.ndarray) -> list[float]:
    """Return a text's vector: the mean of its tokens' vectors, scaled to a length of 1."""
    mean = token_vectors.mean(axis=0)
    vector: list[float] = (mean / np.linalg.norm(mean)).tolist()
    return vector


class OnnxModel(ForkAware):
    """A BERT model and its tokenizer, run by ONNX Runtime."""

    def __init__(self, folder: Path, max_tokens: int) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or ONNX Runtime reports its use to Microsoft
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():  # the limit that PyTorch and NumPy obey
            options.intra_op_num_threads = int(threads)
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # idle threads use no CPU
        try:
            self._session = onnxruntime.InferenceSession(str(folder / ONNX_MODEL), options, ["CPUExecutionProvider"])
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        except Exception as error:  # neither library has a narrower base class
            raise ModelError(
                f"Cannot read the model's files: {error}. Delete {folder.parents[1]}, and they are downloaded again."
            ) from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(max_tokens)
        self.watch_forks()

    def after_fork_in_child(self) -> None:
        """Never free the session here. That would wait for its threads, which exist only in the parent."""
        keep_forever(self._session)

    def run(self, texts: Sequence[str | tuple[str, str]], read: Callable[[np.ndarray], T]) -> list[T]:
        """Return what `read` makes of the model's output for each text, or each pair of texts."""
        encodings = self._tokenizer.encode_batch_fast(texts)
        results: dict[int, T] = {}
        for batch in _batches([len(encoding) for encoding in encodings]):
            token_ids = np.array([encodings[position].ids for position in batch], dtype=np.int64)
            type_ids = np.array([encodings[position].type_ids for position in batch], dtype=np.int64)
            inputs = {"input_ids": token_ids, "token_type_ids": type_ids, "attention_mask": np.ones_like(token_ids)}
            outputs = self._session.run(None, inputs)[0]
            results.update(zip(batch, map(read, outputs), strict=True))
        return [results[position] for position in range(len(texts))]


def _batches(lengths: list[int]) -> Iterator[list[int]]:
    """Yield batches of positions whose texts have the same number of tokens, so that no work goes into padding."""
    by_length = defaultdict(list)
    for position, length in enumerate(lengths):
        by_length[length].append(position)
    for length, positions in by_length.items():
        size = BATCH_TOKENS // length
        for start in range(0, len(positions), size):
            yield positions[start : start + size]
