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
ROOM_FOR_AN_EXAMPLE = 200  # tokens of the window for each one, so that a small window keeps room for the message
READING_SCHEMA = {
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
    "Shorten the list so far.": ("", "request"),
}


@dataclass(frozen=True)
class Reading:
    """What the model found in the message."""

    condition: str = ""
    is_remark: bool = False

    @classmethod
    def of(cls, reply: str) -> "Reading":
        """Return the reading in a model's reply."""
        found = find_json(reply) or {}
        return cls(str(found.get("only_if") or "").strip(), found.get("kind") == "remark")


def reading_messages(message: str, room: int) -> list[Json]:
    """Return the instruction, as many worked examples as fit in `room` tokens, and then the message."""
    shown = list(EXAMPLES.items())[: room // ROOM_FOR_AN_EXAMPLE]
    worked = {text: {"only_if": condition, "kind": kind} for text, (condition, kind) in shown}
    return few_shot(INSTRUCTION, worked, message)
