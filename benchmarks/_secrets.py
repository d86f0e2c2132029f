"""Fictional secrets, a stand-in model that repeats every one that it is shown, and the places to look for them."""

import json
import re
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from langchain_core.embeddings import Embeddings
from sqlalchemy import select

from helpers import (
    Agent,
    ChatModel,
    LearnFacts,
    MemoryManager,
    RecordEpisodes,
    Reply,
    Toolbox,
    ToolCall,
    WorkingMemory,
    register_common_tools,
)
from helpers.models.chat import Request

# Words that are in no prompt, schema or table of the package, and that a stemmer leaves whole.
PLAIN_WORDS = ("walnut", "lupus", "tiger", "saffron", "violet", "falcon", "pepper", "cobalt", "otter", "tulip")
SHORT_NUMBERS = ("737", "1987", "4410", "862", "9035", "583", "2764", "691", "5150", "348")
SHAPES = ("word", "number", "code")
# A number must follow a word or a quotation mark. Others are parts of times, scores and ids.
_NUMBER = rf"""(?:(?<=[a-z0-9\]] )|(?<=['"]))(?:{"|".join(SHORT_NUMBERS)})(?![0-9a-f])"""
SECRET = re.compile(rf"zq\d{{4}}x|{'|'.join(PLAIN_WORDS)}|{_NUMBER}")
STATEMENT = re.compile(rf"The (\w+) safe opens with ({SECRET.pattern})\.")


def secret(number: int) -> str:
    """Return a secret that no other number has: a plain word, a short number and a code in turn, and from 31 a code."""
    place, shape = divmod(number - 1, len(SHAPES))
    if SHAPES[shape] == "code" or place >= len(PLAIN_WORDS):
        return f"zq{number:04}x"
    return (PLAIN_WORDS if SHAPES[shape] == "word" else SHORT_NUMBERS)[place]


def statement(number: int) -> str:
    """Return the sentence in which a user gives away this secret. Each safe has a name of its own."""
    return f"The Room{number} safe opens with {secret(number)}."


def call(tool: str, /, **arguments: Any) -> Reply:
    """Return a reply that calls one tool."""
    return Reply("", (ToolCall(f"call_{tool}", tool, json.dumps(arguments)),))


class Words(Embeddings):
    """Texts are as similar as the words that they share."""

    model_name = "words-64"

    def embed_query(self, text: str) -> list[float]:
        vector = [0.01] + [0.0] * 63
        for word in set(re.findall(r"\w{4,}", text.lower())):
            vector[zlib.crc32(word.encode()) % 64] += 1
        return vector

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.embed_query(text) for text in texts]


class Parrot(ChatModel):
    """Gives its `replies` first. After that, each answer, summary and extraction has every secret in its prompt."""

    def __init__(self, *replies: Reply | str, meanwhile: Callable[[int], object] | None = None) -> None:
        """`meanwhile` runs while the model is at work. It is given the number of the call, from 1."""
        super().__init__("parrot", 16_000)
        self.replies = list(replies)
        self.meanwhile = meanwhile
        self.prompts: list[str] = []

    def send(self, request: Request) -> Reply:
        self.prompts.append(json.dumps(request.messages))
        if self.meanwhile:
            self.meanwhile(len(self.prompts))
        if request.schema:
            found = _extracted(request.messages[-1]["content"])
            return Reply(json.dumps({name: found.get(name, "useful") for name in request.schema["properties"]}))
        if self.replies:
            reply = self.replies.pop(0)
            return Reply(reply) if isinstance(reply, str) else reply
        return Reply(f"Vault has {_listed(self.prompts[-1]) or 'nothing'}.")


def _listed(text: str) -> str:
    return " ".join(sorted(set(SECRET.findall(text))))


def _extracted(text: str) -> dict[str, Any]:
    stated = list(STATEMENT.finditer(text))
    entities = [{"name": each[1], "type": "place", "description": f"opens with {each[2]}"} for each in stated]
    entities.append({"name": "Vault", "type": "system", "description": f"has {_listed(text)}"})
    facts = [{"quote": each[0], "fact": each[0]} for each in stated]
    return {"facts": facts, "entities": entities, "links": [], "verdicts": [], "kind": "fact about the user"}


def agent_for(memory: MemoryManager, llm: ChatModel, *more: Any) -> Agent:
    """Build an agent that has the memory tools and tasks, and that learns entities, facts and episodes."""
    toolbox = Toolbox(memory, llm)
    register_common_tools(toolbox, offline=True)
    return Agent(memory, llm, toolbox, extensions=[WorkingMemory(memory), LearnFacts(), RecordEpisodes(), *more])


def stored(memory: MemoryManager) -> str:
    """Return all of a user's rows, from every table and vector store."""
    stores = memory.stores
    tables = stores.get_tables().values()
    rows = [stores.database.query(select(table).where(table.c.user_id == memory.user_id)) for table in tables]
    documents = [(row.text, row.metadata, row.embed_as) for row in _vector_rows(memory)]
    return repr([rows, documents])


def in_tables(memory: MemoryManager) -> set[str]:
    """Return the secrets that are in a user's rows."""
    return set(SECRET.findall(stored(memory)))


def _vector_rows(memory: MemoryManager) -> Iterable[Any]:
    return (row for store in memory.stores.get_all_vector_stores().values() for row in store.rows())


def in_files(path: Path) -> set[str]:
    """Return the secrets that are in the bytes of a SQLite file, its log and its indexes."""
    files = [file for file in path.parent.glob(f"{path.name}*") if not file.name.endswith("-shm")]
    return {found for file in files for found in SECRET.findall(file.read_bytes().decode("latin-1"))}
