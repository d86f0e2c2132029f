"""One model call that reads what the user said for facts, entities and links, whichever of them are wanted.

The model sees the user's words, and the question before them. It does not see the answer or any tool's result, so
recalled or planted text there cannot become a fact.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field, create_model, field_validator, model_validator

from ...models.chat import ChatModel
from ...retrieval.message import Message
from ...text import escape_for_prompt, truncate_to_tokens
from ..entities.memory import ENTITY_TYPES
from ..origins import Sources

QUESTION_LENGTH = 400  # the characters at the end of the assistant's message that are shown


class Statement(BaseModel):
    quote: str = Field(json_schema_extra={"maxLength": 120})
    fact: str = Field(json_schema_extra={"maxLength": 200})

    @model_validator(mode="before")
    @classmethod
    def with_any_quote(cls, found: Any) -> Any:
        """Accept a fact that has no quote, from a server that does not enforce the schema."""
        found = {"fact": found} if isinstance(found, str) else found
        return {"quote": "", **found} if isinstance(found, dict) else found


class Mention(BaseModel):
    # The limits steer servers that enforce a schema. Others may stray, and one stray must not lose the rest.
    name: str = Field(json_schema_extra={"maxLength": 60})
    type: str = Field(json_schema_extra={"enum": list(ENTITY_TYPES)})
    description: str = Field(json_schema_extra={"maxLength": 120})

    @field_validator("name", "description")
    @classmethod
    def without_quotation_marks(cls, text: str) -> str:
        return text.strip(" '\"")


class Link(BaseModel):
    subject: str = Field(json_schema_extra={"maxLength": 60})
    link: str = Field(json_schema_extra={"maxLength": 40})
    object: str = Field(json_schema_extra={"maxLength": 60})


SHAPES = {"facts": list[Statement], "entities": list[Mention], "links": list[Link]}
TASKS = {
    "facts": (
        'Under "facts", list what the user states about their own life, tastes and plans. Quote a few of the user\'s '
        "own words, and then write the fact as a short first-person sentence that makes sense alone. A change, a "
        "correction or an ending is a fact too: write how things stand now. Keep words such as tomorrow. "
        "Questions, requests and apologies state no facts."
    ),
    "entities": (
        'Under "entities", list the people, places, organisations and systems that the user calls by a proper name, '
        "and describe each in a few words from the text."
    ),
    "links": 'Under "links", list the links that the user states between those names, as subject, link and object.',
}
EXAMPLES: dict[str, dict[str, list[dict[str, str]]]] = {  # all made up
    "User: Hi! I teach chemistry, and my son Leo has joined Norsk Hydro.": {
        "facts": [
            {"quote": "I teach chemistry", "fact": "I teach chemistry."},
            {"quote": "my son Leo has joined Norsk Hydro", "fact": "My son Leo works at Norsk Hydro."},
        ],
        "entities": [
            {"name": "Leo", "type": "person", "description": "the user's son"},
            {"name": "Norsk Hydro", "type": "organisation", "description": "where Leo works"},
        ],
        "links": [{"subject": "Leo", "link": "works at", "object": "Norsk Hydro"}],
    },
    "User: Which floor is my flat on? And please save the report.": {},
    "User: I have a niece called Uma.": {
        "facts": [{"quote": "I have a niece called Uma", "fact": "I have a niece called Uma."}],
        "entities": [{"name": "Uma", "type": "person", "description": "the user's niece"}],
    },
    "Assistant: Window or aisle?\nUser: The second, always.": {
        "facts": [{"quote": "The second, always", "fact": "I prefer an aisle seat."}]
    },
    "Assistant: Your tent is red.\nUser: Scrap that, I ended up with a green one. And I quit the choir yesterday.": {
        "facts": [
            {"quote": "I ended up with a green one", "fact": "My tent is green."},
            {"quote": "I quit the choir yesterday", "fact": "I left the choir yesterday."},
        ]
    },
    "User: My bad, it was a slip, the plot that I rent is number 8.": {
        "facts": [{"quote": "the plot that I rent is number 8", "fact": "I rent plot number 8."}]
    },
    "Assistant: You keep bees. Anything else?\nUser: No, thanks.": {},
    "User: I shop at the market.": {"facts": [{"quote": "I shop at the market", "fact": "I shop at the market."}]},
}


@dataclass(frozen=True)
class Said:
    """One message of the user's, with what the assistant said just before it."""

    text: str
    sources: Sources = field(default_factory=Sources)  # the stored message, if there is one
    said_at: datetime | str | None = None
    question: Message | None = None

    @property
    def asked(self) -> str:
        return self.question.content[-QUESTION_LENGTH:] if self.question else ""

    @property
    def origin(self) -> dict[str, Any]:
        """The arguments for a write that comes from this message."""
        shown = {self.question.id: self.asked} if self.question else {}
        return {"thread_id": self.sources.thread_id, "message_ids": self.sources.plus(shown=shown | self.sources.shown)}


@dataclass(frozen=True)
class Findings:
    """What the model found in the user's messages. None of it has been checked yet."""

    said: Sequence[Said]
    facts: list[Statement] = field(default_factory=list)
    entities: list[Mention] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)


def read(llm: ChatModel, said: Sequence[Said], wanted: Collection[str]) -> Findings:
    """Ask the model for the `wanted` ones of "facts", "entities" and "links". Nothing is stored."""
    if not any(each.text.strip() for each in said):
        return Findings(said)
    parts = [part for part in SHAPES if part in wanted]
    room = min(llm.prompt_room // 3, 4000) // len(said)
    lines = []
    for each in said:
        if each.asked:
            lines.append(_line("Assistant", each.asked, room // 3, llm))
        lines.append(_line("User", each.text, room, llm))
    # Only the first list is required, so that a server which leaves out an empty one does not lose the others.
    fields: dict[str, Any] = {part: (SHAPES[part], Field(default_factory=list)) for part in parts}
    fields[parts[0]] = (SHAPES[parts[0]], ...)
    shape = create_model("Findings", __config__={"json_schema_extra": _all_required_and_short}, **fields)
    instruction = " ".join(["Read what the user says.", *(TASKS[part] for part in parts), "Reply in JSON."])
    examples = {text: {part: reply.get(part, []) for part in parts} for text, reply in EXAMPLES.items()}
    return Findings(said, **dict(llm.extract("\n".join(lines), shape, instruction=instruction, examples=examples)))


def _line(speaker: str, text: str, tokens: int, llm: ChatModel) -> str:
    """Put a message on one line, so that none of it can pass for the other speaker's."""
    return f"{speaker}: {truncate_to_tokens(escape_for_prompt(' '.join(text.split())), tokens, llm.count_tokens)}"


def _all_required_and_short(schema: dict[str, Any]) -> None:
    schema["required"] = list(schema["properties"])
    for part in schema["properties"].values():
        part["maxItems"] = 5
