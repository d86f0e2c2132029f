"""Making the student's agent as it stands after a lesson, on storage of its own."""

import atexit
import shutil
import tempfile
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from langchain_core.embeddings import Embeddings
from sqlalchemy import URL, create_engine, event

from ...models.embeddings import load_embeddings
from ..building.packages import solution, stage
from ..building.workshop import Workshop
from ..models.client import model_name, openai_client

NO_ANSWER = "Noted."  # stored as the assistant's side of an exchange that no model answered


class RememberedEmbeddings(Embeddings):
    """The course's embedder, which embeds each text once. Every stage is told the same story."""

    def __init__(self) -> None:
        self._embed = lru_cache(maxsize=10_000)(load_embeddings().embed_query)

    def embed_query(self, text: str) -> list[float]:
        return self._embed(text)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self._embed(text) for text in texts]


_embeddings = cache(RememberedEmbeddings)


def scratch_shop() -> Workshop:
    """Return empty storage that lasts until Python stops. Agents that are given the same one share their memory."""
    folder = Path(tempfile.mkdtemp(prefix="my_agent_"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    engine = create_engine(URL.create("sqlite", database=str(folder / "scratch.db")))
    event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous = OFF"))
    open_store = cache(lambda name: solution("local_store").LocalStore(_embeddings()))
    return Workshop(engine, open_store, openai_client(), model_name(), "", folder)


def agent_after(lesson: str, shop: Workshop | None = None, user_id: str = "ana") -> Any:
    """Return the student's agent as it stands after a lesson, such as "03". With no shop, its memory is empty."""
    return stage(lesson).make_agent(shop or scratch_shop(), user_id)


def store_exchange(agent: Any, query: str, thread_id: str, answer: str = NO_ANSWER) -> None:
    """Have an agent of any stage store a message and its answer, as it does after a turn. No model is called."""
    if hasattr(agent, "run_loop"):  # its `remember` may have the model extract entities
        exchange = [{"role": "user", "content": query}, {"role": "assistant", "content": answer}]
        agent.memory.write_conversational_memory(exchange, thread_id)
    else:
        agent.remember(query, answer, thread_id)
