"""The chat model and the embedding model of `python -m my_agent`. It is given to you, and no lesson changes it."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings
from openai import APIConnectionError, APIStatusError, AuthenticationError, DefaultHttpxClient, NotFoundError, OpenAI
from openai.types.chat import ChatCompletionMessage

OPENAI_MODEL = "gpt-6-luna"
REASONING_MODELS = ("gpt-5.", "gpt-6")  # in Chat Completions, these take tools only with reasoning turned off
LOCAL_MODEL = "smollm3-3b"
SERVER_EMBEDDER = "text-embedding-3-small"
LOCAL_EMBEDDER = "all-MiniLM-L6-v2"
NO_SUCH_MODEL = (400, 403, 404, 405, 422, 501)  # what servers answer when they cannot embed with that model
WRONG_SETTINGS = (APIConnectionError, AuthenticationError, NotFoundError)  # no server, a wrong key, or no such model


def is_local() -> bool:
    """Say whether to use the course's local model, because neither a key nor another server is set."""
    return not (os.environ.get("OPENAI_API_KEY") or os.environ.get("OPENAI_BASE_URL"))


def open_client() -> OpenAI:
    """Return a client for OpenAI, for the server at OPENAI_BASE_URL, or for the course's local model."""
    if is_local():
        url = f"http://127.0.0.1:{os.environ.get('MEMORY_LOCAL_PORT') or 11536}/v1"
        return OpenAI(base_url=url, api_key="none", http_client=DefaultHttpxClient(trust_env=False))  # use no proxy
    url = os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
    return OpenAI(base_url=url, api_key=os.environ.get("OPENAI_API_KEY") or "none")


def options_for(model: str) -> dict[str, Any]:
    """Return what every request to this model must include."""
    if is_local():
        return {"temperature": 0}
    return {"reasoning_effort": "none"} if model.startswith(REASONING_MODELS) else {}


def ask_small_model(ask: Callable[..., Any], messages: list[Any], **options: Any) -> Any:
    """Call `ask`. A small model may write a tool call as plain JSON text, so turn such a reply into a real call."""
    reply = ask(messages, **options)
    offered = [tool["function"]["name"] for tool in options.get("tools") or ()]
    try:
        written = json.loads(reply.content or "")
    except ValueError:
        return reply
    if reply.tool_calls or not isinstance(written, dict) or written.get("name") not in offered:
        return reply
    function = {"name": written["name"], "arguments": json.dumps(written.get("arguments", {}))}
    call = {"id": f"call_{len(messages)}", "type": "function", "function": function}
    return ChatCompletionMessage.model_validate({"role": "assistant", "content": "", "tool_calls": [call]})


class OpenAIEmbeddings(Embeddings):
    """Turns texts into vectors with the same client that the agent chats through."""

    def __init__(self, client: OpenAI) -> None:
        self.client = client

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        response = self.client.embeddings.create(model=SERVER_EMBEDDER, input=texts)
        return [item.embedding for item in response.data]

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]


class LocalEmbeddings(Embeddings):
    """Turns texts into vectors on this computer, with the model that the lessons use."""

    def __init__(self) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        from onnxruntime import InferenceSession
        from tokenizers import Tokenizer

        model, tokenizer = download_embedder()
        self.session = InferenceSession(model, providers=["CPUExecutionProvider"])
        self.tokenizer = Tokenizer.from_file(tokenizer)
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(256)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        ids = np.array([self.tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        token_vectors = self.session.run(None, inputs)[0][0]
        return token_vectors.mean(axis=0).tolist()


def download_embedder() -> list[str]:
    """Return the paths of the model and of its tokenizer. They are downloaded only if they are not on the disk."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    files = ("onnx/model.onnx", "tokenizer.json")
    for offline in (True, False):
        for owner in ("sentence-transformers", "Xenova"):  # some mirrors have only the second one's copy
            with suppress(EntryNotFoundError):
                return [hf_hub_download(f"{owner}/{LOCAL_EMBEDDER}", file, local_files_only=offline) for file in files]
    raise OSError(f"{LOCAL_EMBEDDER} could not be downloaded from huggingface.co. Check your connection.")


def choose_embeddings(client: OpenAI, folder: Path) -> Embeddings:
    """Return the server's embeddings if it has them, or else local ones.

    Vectors of two models cannot be compared, so the first choice is noted in `folder`, and used from then on.
    """
    server_embeds = not is_local() and can_embed(client)
    note = folder / "embedder.txt"
    if note.exists():
        name = note.read_text(encoding="utf-8").strip()
    elif server_embeds or any(folder.glob("*.json")):  # vectors with no note come from a server
        name = SERVER_EMBEDDER
    else:
        name = LOCAL_EMBEDDER
    if name == SERVER_EMBEDDER and not server_embeds:
        raise ValueError(
            f"This memory was made with {name}, which this server does not have. "
            "Use the earlier server, or set MEMORY_DATABASE to start another memory."
        )
    embeddings = OpenAIEmbeddings(client) if name == SERVER_EMBEDDER else LocalEmbeddings()
    folder.mkdir(parents=True, exist_ok=True)
    note.write_text(name, encoding="utf-8")
    return embeddings


def can_embed(client: OpenAI) -> bool:
    """Say whether the server has the embedding model. Any other failure, such as a wrong key, is raised."""
    try:
        OpenAIEmbeddings(client).embed_query("test")
    except APIStatusError as error:
        if error.status_code in NO_SUCH_MODEL:
            return False
        raise
    return True
