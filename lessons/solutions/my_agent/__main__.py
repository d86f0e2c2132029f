"""Chat with the agent: run `python -m my_agent` in the folder above this one.

Once lesson 13 has added app.py, this runs the agent that is put together there. Until then, it runs lesson 07's.

It needs `pip install sqlalchemy langchain-core numpy openai python-dotenv onnxruntime tokenizers huggingface-hub`,
and for Oracle also `langchain-oracledb`. These settings come from the environment, or from a file called .env:

    OPENAI_API_KEY         To use OpenAI. With no key and no server, the course's local model is used.
    OPENAI_BASE_URL        The address of any other server with OpenAI's API, such as Ollama's.
    MEMORY_MODEL           The model's name on that server.
    MEMORY_CONTEXT_WINDOW  How many tokens the model can read and write in one call.
    MEMORY_DATABASE        A SQLite file, or an oracle:// URL. The Oracle branch has never run against a real server.
"""

import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from textwrap import shorten

from dotenv import load_dotenv
from langchain_core.vectorstores import VectorStore
from openai import OpenAIError
from sqlalchemy import Engine, PoolProxiedConnection

from .agent import Agent
from .connection import connect
from .local_store import LocalStore
from .memory import MemoryManager
from .models import (
    LOCAL_MODEL,
    OPENAI_MODEL,
    WRONG_SETTINGS,
    ask_small_model,
    choose_embeddings,
    is_local,
    open_client,
    options_for,
)
from .stores import StoreManager
from .toolbox import Toolbox

load_dotenv(".env", encoding="utf-8-sig")
DATABASE = os.environ.get("MEMORY_DATABASE") or "my_agent.db"
MODEL = os.environ.get("MEMORY_MODEL") or (LOCAL_MODEL if is_local() else OPENAI_MODEL)


def read_window() -> int:
    """Return the size of the model's window, in tokens."""
    window = os.environ.get("MEMORY_CONTEXT_WINDOW") or ("8192" if is_local() else "16000")
    if not window.isdecimal() or int(window) == 0:
        raise ValueError(f"MEMORY_CONTEXT_WINDOW must be a number of tokens, such as 8192, and not {window!r}.")
    return int(window)


def open_memory(engine: Engine, connection: PoolProxiedConnection) -> MemoryManager:
    """Open the stores and the model. The connection is for OracleVS, which talks to the driver itself."""
    client = open_client()
    folder = Path(f"{DATABASE}-vectors" if engine.name == "sqlite" else "oracle-vectors")
    embeddings = choose_embeddings(client, folder)

    def open_store(name: str) -> VectorStore:
        if engine.name == "sqlite":
            return LocalStore(embeddings, folder / f"{name}.json")
        from langchain_oracledb.vectorstores import DistanceStrategy, OracleVS

        return OracleVS(
            connection.driver_connection, embeddings, name, DistanceStrategy.COSINE, mutate_on_duplicate=True
        )

    memory = MemoryManager(StoreManager(engine, open_store, user_id="me", prefix="MY_"), client, MODEL)
    memory.ask = partial(memory.ask, **options_for(MODEL))
    if is_local():
        memory.ask = partial(ask_small_model, memory.ask)
    return memory


def make_agent(engine: Engine, connection: PoolProxiedConnection) -> Agent:
    """Build lesson 07's agent. It extracts no entities, as `answer` does that after printing."""
    memory = open_memory(engine, connection)
    return Agent(memory, Toolbox(memory), read_window(), extract_entities=False)


def answer(agent: Agent, query: str, thread_id: str) -> None:
    """Hold one turn of lesson 07's agent. After a bad reply, say what was not done, and let the chat go on."""
    failure = "There is no answer to that message."
    try:
        print("agent>", agent.call_agent(query, thread_id))
        failure = "The turn is stored, but its entities are not."
        stored = agent.memory.read_conversational_memory(thread_id, 2)
        if query in [row["content"] for row in stored]:  # a request to forget is not stored, and must leave no entity
            agent.memory.extract_entities(query)
    except WRONG_SETTINGS:
        raise  # the next turn would fail too
    except Exception as error:  # a reply can be empty, cut off, or in any other shape
        print(f"{failure} {type(error).__name__}: {error}", file=sys.stderr)


def typed_lines() -> Iterator[str]:
    """Yield each line that is typed, until an empty one."""
    while line := input("you> ").strip():
        if not sys.stdin.isatty():  # a terminal shows what is typed, and a pipe does not
            print(shorten(line, 100))
        yield line


def main() -> None:
    """Answer each line that is typed."""
    engine = connect(DATABASE)
    connection = engine.raw_connection()
    thread_id = sys.argv[1] if len(sys.argv) > 1 else "chat"
    print(f"This is the thread {thread_id!r}, with {MODEL}. An empty line ends the chat.")
    if Path(__file__).with_name("app.py").exists():
        from .app import assemble, chat

        chat(assemble(open_memory(engine, connection), read_window()), typed_lines(), thread_id)
    else:
        agent = make_agent(engine, connection)
        for query in typed_lines():
            answer(agent, query, thread_id)


if __name__ == "__main__":
    try:
        main()
    except (EOFError, KeyboardInterrupt):
        print()
    except OpenAIError as error:
        advice = "Check OPENAI_API_KEY, OPENAI_BASE_URL and MEMORY_MODEL."
        if is_local():
            advice = "Run `python course.py model --start` in the course's folder, or put an OPENAI_API_KEY in .env."
        sys.exit(f"The model could not be used: {error}\n{advice}")
    except ImportError as error:
        sys.exit(f"{error}. The first lines of my_agent/__main__.py say what to install.")
    except (ValueError, OSError) as error:
        sys.exit(str(error))
