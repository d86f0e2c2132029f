"""Triage that learns: each correction is an episode, and the most similar ones become the next mail's examples."""

import json
from dataclasses import dataclass

from ..checks import check_choice, check_count
from ..errors import ModelError
from ..memory.episode import Episode
from ..memory.manager import MemoryManager
from ..models.chat import ChatModel, Json, few_shot
from ..text import escape_for_prompt, one_line, truncate_to_tokens
from .mailbox import Mail, check_mail

TOPIC = "triage"  # of the episodes, and the name of the user's own instructions for it
MAIL_TOKENS = 300  # a longer mail is judged by its start
SIMILAR_MAIL = 0.3  # the cosine below which a correction says nothing about a mail

LABELS = ("ignore", "notify", "respond")
INSTRUCTION = (
    'Label each email for its reader. "ignore": it is not worth reading. "notify": it is worth knowing, and needs no '
    'answer. "respond": it needs an answer. Give similar emails the same label. Reply in JSON.'
)
# What anyone would say. Corrections only show where the model was wrong, so these keep every label in view.
STARTERS = (
    ("From: Lucky Draw\nSubject: You won\nClick here to claim your prize!", "ignore"),
    ("From: Jo Park\nSubject: Keys\nDo you still have my keys?", "respond"),
    ("From: Post Office\nSubject: Parcel\nYour parcel arrives tomorrow.", "notify"),
)
SCHEMA = {
    "type": "object",
    "properties": {"answer": {"enum": list(LABELS)}},
    "required": ["answer"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class Decision:
    """What to do with one mail, and the examples behind that choice."""

    label: str  # ignore, notify or respond
    examples: list[Episode]  # the corrections behind it, most similar first
    replayed: bool = False

    def __str__(self) -> str:
        return f"[replayed] {self.label}" if self.replayed else self.label


class Triage:
    """Sorts mail with a model, which learns from the user's earlier corrections."""

    def __init__(self, memory: MemoryManager, llm: ChatModel, examples: int = 3) -> None:
        """`examples` is the most corrections that one prompt shows."""
        self.memory = memory
        self.llm = llm
        self._examples = check_count(examples, "examples", 0)

    def classify(self, mail: Mail) -> Decision:
        """Label a mail. Nothing is stored, and a mail that the user has corrected keeps their label."""
        examples = self.examples(mail)
        if same := [episode for episode in examples if episode.task == _task(mail)]:
            return Decision(same[0].outcome, same)
        found, reply = self.llm.extract_with_reply(self.prompt(mail, examples), SCHEMA)
        if found["answer"] in LABELS:
            return Decision(found["answer"], examples, reply.replayed)
        raise ModelError(
            f"{self.llm.name} was asked for a mail's label, and replied {one_line(reply.text)!r}. "
            "Try again, or use a server that supports JSON Schema replies."
        )

    def correct(self, mail: Mail, label: str) -> str:
        """Record what the label should have been, in place of any earlier correction. Returns the episode's id."""
        task = _task(mail)
        label = check_choice(label, LABELS, "label")
        id = self.memory.episodes.write(task, label, success=True, summary="The user gave this label.", topic=TOPIC)
        for earlier in self.memory.episodes.all({"topic": TOPIC}):
            if earlier.task == task and earlier.id != id:
                self.memory.forget(earlier.id)
        return id

    def examples(self, mail: Mail) -> list[Episode]:
        """The corrections that are similar enough to this mail, most similar first."""
        hits = self.memory.search(_task(mail), "episode", self._examples, filter={"topic": TOPIC}, strategy="vector")
        floor = self.memory.scope.floor(SIMILAR_MAIL)
        similar = [self.memory.episodes.record_of(hit) for hit in hits if hit.score >= floor]
        return [episode for episode in similar if episode.outcome in LABELS]

    def prompt(self, mail: Mail, examples: list[Episode]) -> list[Json]:
        """Return the messages that ask for a label. The most similar correction goes last, next to the mail.

        Corrections are stated as the reader's wishes. Shown as earlier turns, a small model ignores them.
        """
        rules = escape_for_prompt(self.memory.instructions.current(TOPIC).text)
        starters = {_question(text): json.dumps({"answer": label}) for text, label in STARTERS}
        question = _question(_task(mail))
        if examples:
            question = "\n\n".join([*map(_wish, reversed(examples)), f"Now label this one.\n{question}"])
        return few_shot(f"{INSTRUCTION}\n{rules}".strip(), starters, question)


def _wish(example: Episode) -> str:
    text = escape_for_prompt(example.task)
    return f'Earlier email: """{text}"""\nThe reader wants emails like that one labelled "{example.outcome}".'


def _question(text: str) -> str:
    return f'Email: """{escape_for_prompt(text)}"""'


def _task(mail: Mail) -> str:
    return truncate_to_tokens(str(check_mail(mail)), MAIL_TOKENS)
