"""Relation extraction: the model says how the entities that a text names are linked."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from ...checks import MAX_NAME_LENGTH
from ...memory.entity import Entity, Relation
from ...memory.extraction import Link
from ...memory.full import MemoryManager, with_add_ons
from ...models.chat import ChatModel
from ...text import escape_for_prompt, truncate_to_tokens
from ..turn import Extension, TurnView, request_ids

INSTRUCTION = (
    "List the links that each text states between the given names, as subject, link and object. Reply in JSON."
)
EXAMPLES = {
    "Maya Chen has joined Norsk Hydro, up in Bergen.\nNames: Maya Chen, Norsk Hydro, Bergen": [
        {"subject": "Maya Chen", "link": "works at", "object": "Norsk Hydro"},
        {"subject": "Norsk Hydro", "link": "is in", "object": "Bergen"},
    ],
    "Is Tom older than Priya?\nNames: Tom, Priya": [],
    "Tom's landlady is Mrs Adler.\nNames: Tom, Mrs Adler": [
        {"subject": "Mrs Adler", "link": "is the landlady of", "object": "Tom"}
    ],
}


class Links(BaseModel):
    links: list[Link] = Field(json_schema_extra={"maxItems": 5})


def extract_relations(
    memory: MemoryManager, llm: ChatModel, text: str, *, thread_id: str | None = None, message_ids: Sequence[str] = ()
) -> list[Relation]:
    """Store the relations that `text` states between known entities, and return them. Extract the entities first."""
    named = memory.entities.mentioned_in(text)[:20]
    if len(named) < 2:
        return []
    text = truncate_to_tokens(escape_for_prompt(text), min(llm.prompt_room // 3, 4000), llm.count_tokens)
    question = f"{text}\nNames: {escape_for_prompt(', '.join(entity.name for entity in named))}"
    examples = {example: {"links": links} for example, links in EXAMPLES.items()}
    links = llm.extract(question, Links, instruction=INSTRUCTION, examples=examples).links
    return _store(memory, links, named, thread_id, message_ids)


def _store(
    memory: MemoryManager, links: list[Link], named: list[Entity], thread_id: str | None, message_ids: Sequence[str]
) -> list[Relation]:
    relations = []
    for found in links:
        subject = memory.entities.named(found.subject)
        object = memory.entities.named(found.object)
        ends = {entity.id for entity in (subject, object) if entity} & {entity.id for entity in named}
        if len(ends) == 2 and 0 < len(label := found.link.strip()) <= MAX_NAME_LENGTH:  # a model may invent a name
            relations.append(
                memory.entities.relate(found.subject, label, found.object, thread_id=thread_id, message_ids=message_ids)
            )
    return list(dict.fromkeys(relations))


class LearnRelations(Extension):
    """After each turn, link the entities in the user's message. The agent has extracted them by then."""

    reads = "links"

    def after_turn(self, turn: TurnView, answer: str) -> None:
        memory = with_add_ons(turn.memory)
        if turn.findings:
            named = memory.entities.mentioned_in(turn.findings.text) if turn.findings.links else []
            found = _store(memory, turn.findings.links, named, **turn.findings.origin)
        else:
            found = extract_relations(
                memory, turn.llm, turn.query, thread_id=turn.thread_id, message_ids=request_ids(turn)
            )
        if found:
            turn.emit("write", f"relations: {' '.join(map(str, found))}")
