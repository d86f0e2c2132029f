"""A second look at the user's message, before a small model acts on it.

Among tools and memory, such a model overlooks an "if", and takes a remark for an order. Shown the message alone, it
does not.
"""

from dataclasses import dataclass

from ..chat import Json, few_shot, find_json

INSTRUCTION = (
    'Read the message. Under "only_if", copy the condition on which it wants something done, if it sets one. Under '
    '"kind", say whether it is a request, a question or a remark. Reply in JSON.'
)
READING_TOKENS = 60
SCHEMA = {
    "type": "object",
    "properties": {
        "only_if": {"type": "string", "maxLength": 80},
        "kind": {"enum": ["request", "question", "remark"]},
    },
    "required": ["only_if", "kind"],
    "additionalProperties": False,
}
EXAMPLES = {  # model-written
    "If the bridge is clear, get me a taxi.": ("the bridge is clear", "request"),
    "Play Naima at 7, if you would.": ("", "request"),
    "I never use that gym now.": ("", "remark"),
    "Book the tour, provided that it is under 30 pounds.": ("the tour is under 30 pounds", "request"),
    "Do you know if the road is busy?": ("", "question"),
    "Water the lawn unless frost is due.": ("no frost is due", "request"),
    "I want my old address out of your notes.": ("", "request"),
    "Were the pool to be shut, tell Dana.": ("the pool is shut", "request"),
    "What a day, I could just forget it all.": ("", "remark"),
    "Find the song and save it.": ("", "request"),
}


@dataclass(frozen=True)
class Reading:
    condition: str = ""
    is_remark: bool = False

    @classmethod
    def of(cls, reply: str) -> "Reading":
        found = find_json(reply) or {}
        return cls(str(found.get("only_if") or "").strip(), found.get("kind") == "remark")


def reading_messages(message: str) -> list[Json]:
    worked = {text: {"only_if": condition, "kind": kind} for text, (condition, kind) in EXAMPLES.items()}
    return few_shot(INSTRUCTION, worked, message)
