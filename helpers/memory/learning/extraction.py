"""One model call that reads what the user said for facts, entities and links, whichever of them are wanted.

The model sees the user's words, and the question before them. It does not see the answer or any tool's result, so
recalled or planted text there cannot become a fact.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, create_model, field_validator, model_validator

from ...models.chat import ChatModel
from ...retrieval.message import Message
from ...text import escape_for_prompt, truncate_to_tokens
from ..entities.memory import ENTITY_TYPES
from ..facts.strength import IMPORTANCE
from ..origins import Sources

ROOM_FOR_AN_EXAMPLE = 250  # tokens of the window for each one, so that a small window keeps room for the messages
MOST_IN_A_MESSAGE = 5  # facts, and as many entities and links
QUESTION_LENGTH = 400  # the most characters of the assistant's message that are shown
SHORT_ANSWER = 200  # characters; of a longer one, only its questions are shown, or a model takes facts from it
A_QUESTION = re.compile(r"[^.!?？؟。\n]+[?？؟]")


class Statement(BaseModel):
    model_config = ConfigDict(json_schema_extra={"required": ["quote", "fact", "importance"]})

    quote: str = Field(default="", json_schema_extra={"maxLength": 120})
    fact: str = Field(json_schema_extra={"maxLength": 200})
    importance: str = Field(default="mid", json_schema_extra={"enum": ["low", "mid", "high"]})

    @model_validator(mode="before")
    @classmethod
    def from_any_server(cls, found: Any) -> Any:
        """Accept a bare sentence, from a server that does not enforce the schema. It has to be its own quote."""
        if isinstance(found, str):
            return {"fact": found}
        if isinstance(found, dict):
            importance = str(found.get("importance")).lower()
            return found | {
                "quote": found.get("quote") or "",
                "importance": importance if importance in IMPORTANCE else "mid",
            }
        return found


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
WORTH_LEARNING = "what the user states about their own life, tastes and plans, and how they want to be answered"
# Without this, a small model obeys "summarise our chat", and takes the worked examples for that chat.
REMINDER = "(What does this text alone state?)"
STANDING = (
    "what every later answer must respect: health, allergies, diet, disability and access needs, the user's own name, "
    "and how to answer them"
)
TASKS = {
    "facts": (
        'Under "facts", list {worth_learning}. '
        "Quote a few of the user's own words, and then write the fact as a short sentence that makes sense alone, as "
        "the user would say it. A change, a correction or an ending is a fact too: write how things stand now. Keep "
        "words such as tomorrow. Questions, one-off requests and apologies state no facts. "
        'The importance is "high" only for {standing}. It is "low" for what will not matter in a week, and '
        'otherwise "mid".'
    ),
    "entities": (
        'Under "entities", list the people, places, organisations and systems that the user calls by a proper name, '
        "and describe each in a few words from the text."
    ),
    "links": 'Under "links", list the links that the user states between those names, as subject, link and object.',
}


def _fact(quote: str, fact: str, importance: str) -> dict[str, str]:
    return {"quote": quote, "fact": fact, "importance": importance}


EXAMPLES: dict[str, dict[str, list[dict[str, str]]]] = {  # all made up
    "User: Hi! I teach chemistry, and my son Leo has joined Norsk Hydro.": {
        "facts": [
            _fact("I teach chemistry", "I teach chemistry.", "mid"),
            _fact("my son Leo has joined Norsk Hydro", "My son Leo works at Norsk Hydro.", "mid"),
        ],
        "entities": [
            {"name": "Leo", "type": "person", "description": "the user's son"},
            {"name": "Norsk Hydro", "type": "organisation", "description": "where Leo works"},
        ],
        "links": [{"subject": "Leo", "link": "works at", "object": "Norsk Hydro"}],
    },
    "User: Which floor is my flat on? And please save the report.": {},
    "User: My asthma was bad today, so I skipped lunch.": {
        "facts": [
            _fact("My asthma", "I have asthma.", "high"),
            _fact("I skipped lunch", "I skipped lunch today.", "low"),
        ]
    },
    "Assistant: Window or aisle?\nUser: The second, always.": {
        "facts": [_fact("The second, always", "I prefer an aisle seat.", "mid")]
    },
    "Assistant: Your tent is red.\nUser: Scrap that, I ended up with a green one. And I quit the choir yesterday.": {
        "facts": [
            _fact("I ended up with a green one", "My tent is green.", "mid"),
            _fact("I quit the choir yesterday", "I left the choir yesterday.", "mid"),
        ]
    },
    "User: Call me Uma, and stop using emoji.": {
        "facts": [
            _fact("Call me Uma", "I want to be called Uma.", "high"),
            _fact("stop using emoji", "I want answers without emoji.", "high"),
        ]
    },
    "User: My bad, it was a slip, the plot that I rent is number 8.": {
        "facts": [_fact("the plot that I rent is number 8", "I rent plot number 8.", "mid")]
    },
    "Assistant: You keep bees. Anything else?\nUser: No, thanks. Could you find me a book on hives?": {},
    "User: I don't touch pork. What could I cook?": {
        "facts": [_fact("I don't touch pork", "I do not eat pork.", "high")]
    },
    "User: I walk with a stick.": {"facts": [_fact("I walk with a stick", "I walk with a stick.", "high")]},
    "User: I shop at the market.": {"facts": [_fact("I shop at the market", "I shop at the market.", "mid")]},
    "User: What did I say before? Recap it.": {},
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
        """The words of the assistant that the message may be a reply to."""
        before = self.question.content if self.question else ""
        if len(before) <= SHORT_ANSWER:
            return before
        return "".join(A_QUESTION.findall(before[-QUESTION_LENGTH:])).strip()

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


def read(llm: ChatModel, said: Sequence[Said], wanted: Collection[str], worth_learning: str | None = None) -> Findings:
    """Ask the model for the `wanted` ones of "facts", "entities" and "links". Nothing is stored.

    `worth_learning` says which facts to keep. The worked examples would contradict it, so they are then left out.
    """
    if not any(each.text.strip() for each in said):
        return Findings(said)
    parts = [part for part in SHAPES if part in wanted]
    room = min(llm.prompt_room // 3, 4000) // len(said)
    lines = []
    for each in said:
        if each.asked:
            lines.append(_line("Assistant", each.asked, room // 3, llm))
        lines.append(_line("User", each.text, room, llm))
    fields: dict[str, Any] = {part: (SHAPES[part], Field(default_factory=list)) for part in parts}
    shape = create_model("Findings", __base__=_Lists, **fields)
    shape.longest = MOST_IN_A_MESSAGE * len(said)
    tasks = " ".join(TASKS[part] for part in parts)
    standing = "what every later answer must respect" if worth_learning else STANDING
    tasks = tasks.format(worth_learning=worth_learning or WORTH_LEARNING, standing=standing)
    instruction = f"Read what the user says. {tasks} Reply in JSON."
    shown = [] if worth_learning else list(EXAMPLES.items())[: llm.prompt_room // ROOM_FOR_AN_EXAMPLE]
    examples = {f"{text}\n{REMINDER}": {part: reply.get(part, []) for part in parts} for text, reply in shown}
    found = llm.extract("\n".join([*lines, REMINDER]), shape, instruction=instruction, examples=examples)
    return Findings(said, **dict(found))


def _line(speaker: str, text: str, tokens: int, llm: ChatModel) -> str:
    """Put a message on one line, so that none of it can pass for the other speaker's."""
    return f"{speaker}: {truncate_to_tokens(escape_for_prompt(' '.join(text.split())), tokens, llm.count_tokens)}"


def _all_required_and_short(schema: dict[str, Any], shape: Any) -> None:
    schema["required"] = list(schema["properties"])
    for part in schema["properties"].values():
        part["maxItems"] = shape.longest


class _Lists(BaseModel):
    model_config = ConfigDict(json_schema_extra=_all_required_and_short)
    longest: ClassVar[int] = MOST_IN_A_MESSAGE

    @model_validator(mode="after")
    def has_a_list(self) -> Self:
        """Any one list will do, so that a server which leaves out an empty one does not lose the others."""
        if not self.model_fields_set:
            raise ValueError("The reply has none of the lists.")
        return self
