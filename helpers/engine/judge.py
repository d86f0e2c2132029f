"""The engine's questions to a model: which memories are needed now, and what is worth keeping."""

import re
from collections.abc import Mapping, Sequence

from pydantic import BaseModel, Field

from ..memory.learning.judge import numbered
from ..models.chat import ChatModel, Json
from ..text import escape_for_prompt, one_line, truncate_to_tokens
from .notes import Note, words

# Asked for a list of the useful ones, a small model lists them all. So each gets a verdict of its own.
CHOOSE = "Say whether each memory is useful for the request, or unrelated to it. Reply in JSON."
CHOOSE_EXAMPLES = {
    "Request: Order me some boots.\nCar: I drive a van.\nShoe size: I take a 41.": {
        "Car": "unrelated",
        "Shoe size": "useful",
    },
    "Request: How far away is the Sun?\nSister: My sister is Mei.\nHome: I live in Lyon.": {
        "Sister": "unrelated",
        "Home": "unrelated",
    },
    "Request: What is my job?\nJob: I am a nurse.\nPet: I have a cat.": {"Job": "useful", "Pet": "unrelated"},
    "Request: Pick a holiday for me.\nDesk: My desk is oak.\nFear: I am afraid of flying.\nBank: I bank online.": {
        "Desk": "unrelated",
        "Fear": "useful",
        "Bank": "unrelated",
    },
}

EVALUATE = (
    "List the sentences that state a fact about the user, by number, and name the topic of each in a word or two. "
    "Leave out requests and small talk. Reply in JSON."
)
EVALUATE_EXAMPLES = {
    "1. Find me a dentist.\n2. I live in Lyon.\n3. My shoe size is 41 now.": {
        "facts": [{"sentence": 2, "topic": "Home"}, {"sentence": 3, "topic": "Shoe size"}]
    },
    "1. Thanks, that helps.": {"facts": []},
    "1. (Asked: Window or aisle?) The aisle.": {"facts": [{"sentence": 1, "topic": "Seat"}]},
}


class Label(BaseModel):
    sentence: int
    topic: str = Field(json_schema_extra={"maxLength": 40})


class Labels(BaseModel):
    facts: list[Label] = Field(json_schema_extra={"maxItems": 12})


_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|Ms|St)\.)(?<!Mrs\.)(?<!Prof\.)\s+|(?<=[。！？])|\n")
_ASKS_TO_REMEMBER = re.compile(r"\b(remember|note|mind) that\b", re.IGNORECASE)


def choose(llm: ChatModel, candidates: Sequence[Note], situation: str) -> list[Note]:
    """The candidates that the model wants in the prompt. Those that share a title share a verdict."""
    room = room_for(llm)
    lines = [
        truncate_to_tokens(one_line(f"{n.title}: {n.text}", 300), room // len(candidates), llm.count_tokens)
        for n in candidates
    ]
    question = "\n".join([truncate_to_tokens(situation, room, llm.count_tokens), *lines])
    fields = {note.title: {"enum": ["useful", "unrelated"]} for note in candidates}
    verdicts = ask(llm, CHOOSE, CHOOSE_EXAMPLES, question, fields)
    return [note for note in candidates if words(str(verdicts.get(note.title))) == ["useful"]]


def topics_of_facts(llm: ChatModel, sentences: Sequence[str]) -> dict[int, str]:
    """Return a title for each sentence that is worth keeping, by its position.

    The model labels the sentences and does not rewrite them, so it cannot invent a memory.
    """
    if not sentences:
        return {}
    lines = [
        truncate_to_tokens(one_line(each, 600), 2 * room_for(llm) // len(sentences), llm.count_tokens)
        for each in sentences
    ]
    reply = llm.extract(escape_for_prompt(numbered(lines)), Labels, instruction=EVALUATE, examples=EVALUATE_EXAMPLES)
    return {label.sentence - 1: label.topic.strip() for label in reply.facts if 0 < label.sentence <= len(sentences)}


def sentences_of(text: str) -> list[str]:
    """Split a text into its distinct sentences."""
    return [sentence for sentence in dict.fromkeys(map(str.strip, _SENTENCE_END.split(text))) if words(sentence)]


def is_question(sentence: str) -> bool:
    """A question states no fact, unless it is like "Can you remember that I am left-handed?"."""
    return sentence.endswith(("?", "？", "؟")) and not _ASKS_TO_REMEMBER.search(sentence)


def room_for(llm: ChatModel) -> int:
    """The tokens that one part of a question may take."""
    return min(llm.prompt_room // 4, 2000)


def ask(llm: ChatModel, task: str, examples: Mapping[str, object], question: str, fields: Json) -> Json:
    """Ask for a JSON object with these fields. The examples show the shape to a server that ignores the schema."""
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    return llm.extract(escape_for_prompt(question), schema, instruction=task, examples=examples)
