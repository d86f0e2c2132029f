"""Lesson 04: `MemoryManager`, which writes each kind of memory, and reads it back as a section of the prompt."""

import json
import re
import time
from collections.abc import Sequence
from typing import Any

from openai import OpenAI
from sqlalchemy import insert, select

from .connection import Row, fetch_rows, write_all
from .stores import StoreManager
from .tables import recent_messages

Json = dict[str, Any]

MIN_SCORE = 0.25  # a text that is less similar than this is left out of the prompt
MAX_NOTES = 3  # an entity keeps this many, so that its text stays short
ENTITY_INSTRUCTION = "List the people, places, organisations and systems that the text names. Reply in JSON."
ENTITY_EXAMPLES = {
    "Ines moved to Lima.": {"entities": [{"name": "Ines", "type": "person"}, {"name": "Lima", "type": "place"}]},
    "What should I read next?": {"entities": []},
}


def object_schema(**properties: Json) -> Json:
    """Return the JSON Schema of an object that has exactly these properties."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


ENTITY_TYPE = {"type": "string", "enum": ["person", "place", "organisation", "system"]}
ENTITY = object_schema(name={"type": "string"}, type=ENTITY_TYPE)
ENTITY_SCHEMA = object_schema(entities={"type": "array", "items": ENTITY, "maxItems": 8})


def section(title: str, guide: str, items: Sequence[str]) -> str:
    """Return a heading, a guide and one bullet for each item. With no items, return an empty string."""
    # >>> Whatever an item holds, it must take exactly one line, so that it cannot pose as a heading.
    # >>> Its words have single spaces between them, and no white space at either end.
    if not items:
        return ""
    bullets = ["- " + " ".join(item.split()) for item in items]
    return "\n".join([f"## {title}", guide, *bullets])
    # <<<


def chunk(text: str, size: int = 400) -> list[str]:
    """Split a text into chunks of whole sentences. A chunk is longer than `size` only if one sentence is."""
    sentences = re.split(r"(?<=[.!?]) ", " ".join(text.split()))
    # >>> Keep the sentences in order, with a space between them, and make each chunk as full as `size` allows.
    # >>> A blank text has no chunks.
    chunks: list[str] = []
    for sentence in sentences:
        if chunks and len(chunks[-1]) + 1 + len(sentence) <= size:
            chunks[-1] += " " + sentence
        elif sentence:
            chunks.append(sentence)
    return chunks
    # <<<


def few_shot(instruction: str, examples: dict[str, Any], text: str) -> list[Json]:
    """Return an instruction, worked examples as chat turns, and then the real text."""
    replies = {example: json.dumps(reply, separators=(",", ":")) for example, reply in examples.items()}
    # >>> The model should read a chat in which it has given each of `replies` already, and must now answer the text.
    messages = [{"role": "system", "content": instruction}]
    for example, reply in replies.items():
        messages.append({"role": "user", "content": example})
        messages.append({"role": "assistant", "content": reply})
    return [*messages, {"role": "user", "content": text}]
    # <<<


def is_mentioned(name: str, text: str) -> bool:
    """Say whether a name is in a text as whole words, ignoring case."""
    # >>> "Ana" is not in "Canada": no letter, digit or _ may touch the name. A name may have symbols, as "C++" has.
    # >>> A blank name is never mentioned. `re` is imported.
    if not name.strip():
        return False
    pattern = rf"(?<!\w){re.escape(name)}(?!\w)"
    return re.search(pattern, text, re.IGNORECASE) is not None
    # <<<


class MemoryManager:
    """One user's memory. It uses the model to extract entities, describe tools and write summaries."""

    def __init__(self, stores: StoreManager, client: OpenAI, model: str) -> None:
        self.stores = stores
        self.client = client
        self.model = model

    def ask(self, messages: list[Any], **options: Any) -> Any:
        """Send messages to the model, and return the message that it replies with."""
        return self.client.chat.completions.create(model=self.model, messages=messages, **options).choices[0].message

    def ask_for_json(self, messages: list[Json], schema: Json) -> Any:
        """Return a reply that follows a JSON Schema, as Python values."""
        shape = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema, "strict": True}}
        reply = self.ask(messages, response_format=shape).content or ""
        try:
            return json.loads(reply)
        except ValueError:
            raise ValueError(f"The model's reply is not whole JSON: {reply[:80]!r}. Try a shorter text.") from None

    def write_conversational_memory(self, messages: Sequence[Json], thread_id: str) -> None:
        """Add messages, each with a role and a content, to a thread. Either all are stored or none is."""
        statement = insert(self.stores.conversation).values(user_id=self.stores.user_id, thread_id=thread_id)
        write_all(self.stores.engine, [statement.values(role=m["role"], content=m["content"]) for m in messages])
        for message in messages:
            if message["role"] == "user":
                self.write_personal(message["content"])

    def write_personal(self, text: str) -> None:
        """Store something that the user said, or a note about them, so that any thread can find it by meaning."""
        for part in chunk(text):
            self.stores.add("personal", part, part, written=time.time())

    def read_conversational_memory(self, thread_id: str, limit: int | None = None) -> list[Row]:
        """Return the rows of a thread that no summary has replaced, oldest first."""
        return recent_messages(self.stores.engine, self.stores.conversation, self.stores.user_id, thread_id, limit)

    def write_knowledge_base(self, text: str, source: str) -> list[str]:
        """Store a document in chunks, and return their ids."""
        # >>> Each chunk goes in the "knowledge_base" store, with `source` in its metadata. Writing a document again
        # >>> must add nothing, and no chunk may replace another, even one with the same text from another source.
        return [self.stores.add("knowledge_base", f"{source} {part}", part, source=source) for part in chunk(text)]
        # <<<

    def read_knowledge_base(self, query: str, k: int = 3) -> str:
        """Return the section with the passages that are relevant to a query."""
        # >>> Set `passages` to at most `k` lines of the form "[source] text", best first, from the "knowledge_base"
        # >>> store. A passage that scores below MIN_SCORE must not reach the prompt.
        hits = self.stores.search("knowledge_base", query, k)
        passages = [f"[{hit.metadata['source']}] {hit.text}" for hit in hits if hit.score >= MIN_SCORE]
        # <<<
        return section("Knowledge base memory", "Passages from saved documents.", passages)

    def write_workflow(self, query: str, steps: Sequence[str]) -> str:
        """Store the tools that answered a request, in order."""
        return self.stores.add("workflow", query, query, steps=", then ".join(steps))

    def read_workflow(self, query: str, k: int = 1) -> str:
        """Return the section that shows how very similar requests were handled."""
        hits = self.stores.search("workflow", query, k)
        workflows = [f'"{hit.text}" used {hit.metadata["steps"]}' for hit in hits if hit.score >= 0.7]
        return section("Workflow memory", "How similar requests were handled.", workflows)

    def write_entity(self, name: str, type: str, description: str) -> str:
        """Add a description to an entity's notes, and return its id. All mentions of a name share one record."""
        key = " ".join(name.casefold().split())
        known = self.stores.search("entity", name, 1, entity=key)  # a list with one hit, or with none
        # >>> Set `notes` to the newest MAX_NOTES descriptions, oldest first. The earlier ones are in the hit's
        # >>> metadata["notes"]. A description that is there already changes nothing.
        notes = known[0].metadata["notes"] if known else []
        if description not in notes:
            notes = [*notes, description][-MAX_NOTES:]
        # <<<
        return self.stores.add("entity", key, f"{name} ({type}): {'; '.join(notes)}", entity=key, notes=notes)

    def extract_entities(self, text: str) -> list[str]:
        """Have the model find the entities in a text, store those that it really names, and return their names."""
        messages = few_shot(ENTITY_INSTRUCTION, ENTITY_EXAMPLES, text)
        note = f'mentioned in "{text[:200]}"'
        # >>> self.ask_for_json gets the model's answer to `messages`, in the form of ENTITY_SCHEMA. Each entity that
        # >>> the text really names must be stored with `note` as its description. An invented one must leave no trace.
        found = self.ask_for_json(messages, ENTITY_SCHEMA)["entities"]
        real = [entity for entity in found if is_mentioned(entity["name"], text)]
        for entity in real:
            self.write_entity(entity["name"], entity["type"], note)
        return [entity["name"] for entity in real]
        # <<<

    def read_entity(self, query: str, k: int = 3) -> str:
        """Return the section with the entities that are relevant to a query."""
        entities = [hit.text for hit in self.stores.search("entity", query, k) if hit.score >= MIN_SCORE]
        return section("Entity memory", "People, places, organisations and systems.", entities)

    def write_tool_log(self, thread_id: str, tool: str, arguments: str, result: str) -> str:
        """Store a tool call with its whole result, and return its id."""
        id = self.stores.make_id("log", result)
        row = {"id": id, "thread_id": thread_id, "tool": tool, "arguments": arguments, "result": result}
        write_all(self.stores.engine, [insert(self.stores.tool_log).values(user_id=self.stores.user_id, **row)])
        return id

    def read_tool_log(self, log_id: str) -> str:
        """Return the whole result of a tool call."""
        log = self.stores.tool_log
        query = select(log).where(log.c.user_id == self.stores.user_id, log.c.id == log_id)
        rows = fetch_rows(self.stores.engine, query)
        if not rows:
            raise LookupError(f"The tool log has no entry {log_id!r}. Copy the id from where the result was cut.")
        return rows[0]["result"] or ""  # Oracle stores an empty string as NULL
