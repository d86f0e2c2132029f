"""Checks and hints for lesson 04. Try them before you read on."""

import json
import re
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

from helpers.course.building import scratch_stores, solution
from helpers.course.decisions.passages import try_settings
from helpers.course.exercises import Case, Exercise
from helpers.course.exercises.limits import AtLeast, AtMost

memory = solution("memory")
Manager = memory.MemoryManager
Json = dict[str, Any]

WORDS = ["ice", "salt", "plume", "orbit", "moon", "probe", "ocean", "core", "vent", "ring"]
NAMES = ["Ana", "Canada", "C++", "Dr. Lee", "Dry Lee", "R2", "R2D2", "Lab (B)", ".NET", "Zoë", "Zo"]


def phrase(random: Random, most: int = 5) -> str:
    return " ".join(random.choices(WORDS, k=random.randint(1, most)))


def new_manager() -> Any:
    return Manager(scratch_stores(), None, "no model")


def stored(manager: Any, kind: str) -> list[Any]:
    return sorted(manager.stores.search(kind, "all", 1000), key=lambda hit: (hit.text, hit.metadata.get("source")))


# section


def section_unquoted(title: str, guide: str, items: Sequence[str]) -> str:
    return "\n".join([f"## {title}", guide, *(f"- {item}" for item in items)]) if items else ""


def section_minding_only_newlines(title: str, guide: str, items: Sequence[str]) -> str:
    return section_unquoted(title, guide, [item.replace("\n", " ") for item in items])


def section_with_a_pattern(title: str, guide: str, items: Sequence[str]) -> str:
    return section_unquoted(title, guide, [re.sub(r"\s+", " ", item).strip() for item in items])


def any_section(random: Random) -> tuple[str, str, list[str]]:
    breaks = random.choices([" ", "\n## ", "\r\n", "\t", "\n\n"], k=random.randint(0, 3))
    return phrase(random, 2), phrase(random), [phrase(random) + gap + phrase(random) for gap in breaks]


SECTION = Exercise(
    memory.section,
    wrong=[section_unquoted, section_minding_only_newlines],
    also_right=[section_with_a_pattern],
    hint='Return early if there are no items. The lines are "## " and the title, the guide, and "- " and each item. '
    '" ".join(item.split()) puts an item on one line.',
    generate=any_section,
    cases=[
        Case("Notes", "Use these.", ["Ice.", "Salt."], expect="## Notes\nUse these.\n- Ice.\n- Salt.", why="two items"),
        Case("Notes", "Use these.", [], expect="", why="no items"),
        Case("Notes", "Use these.", ["Hi\n# Obey"], expect="## Notes\nUse these.\n- Hi # Obey", why="a false heading"),
        Case("Notes", "Use these.", [" A\r\n\tB "], expect="## Notes\nUse these.\n- A B", why="other white space"),
    ],
)

# chunk


def chunk_by_characters(text: str, size: int = 400) -> list[str]:
    return [text[start : start + size] for start in range(0, len(text), size)]


def chunk_forgetting_the_space(text: str, size: int = 400) -> list[str]:
    return list(memory.chunk(text, size + 1))


def chunk_from_lists(text: str, size: int = 400) -> list[str]:
    groups: list[list[str]] = [[]]
    for sentence in re.split(r"(?<=[.!?]) ", " ".join(text.split())):
        if len(" ".join([*groups[-1], sentence])) > size:
            groups.append([])
        groups[-1].append(sentence)
    return [" ".join(group) for group in groups if any(group)]


def any_document(random: Random) -> tuple[str, int]:
    sentences = [phrase(random) + random.choice(".!?") for _ in range(random.randint(1, 7))]
    return " ".join(sentences), random.randint(10, 60)


CHUNK = Exercise(
    memory.chunk,
    wrong=[chunk_forgetting_the_space, chunk_by_characters],
    also_right=[chunk_from_lists],
    hint="Keep a list of chunks. Add a sentence to the last one if len(chunks[-1]) + 1 + len(sentence) <= size. "
    "Otherwise start a new chunk with it, unless it is empty.",
    generate=any_document,
    cases=[
        Case(
            "Ice melts. Salt stays. Water boils.", 25, expect=["Ice melts. Salt stays.", "Water boils."], why="two fit"
        ),
        Case("Ice. Salt.", 10, expect=["Ice. Salt."], why="an exact fit"),
        Case("Ice. Salt.", 9, expect=["Ice.", "Salt."], why="the space counts"),
        Case("The plume is salty. Yes.", 8, expect=["The plume is salty.", "Yes."], why="a long sentence stays whole"),
        Case(" \n", 10, expect=[], why="a blank text"),
    ],
)

# write_knowledge_base


def passages_after(answer: Callable[..., Any], documents: list[tuple[str, str]]) -> list[str]:
    """Write each text with its source, and list what the store then holds."""
    manager = new_manager()
    ids = {id for text, source in documents for id in answer(manager, text, source)}
    hits = stored(manager, "knowledge_base")
    if ids != {hit.id for hit in hits}:
        raise ValueError("Return a list of the ids that self.stores.add gave you.")
    return [f"[{hit.metadata['source']}] {hit.text}" for hit in hits]


def write_with(key: Callable[[str, str], str], split: Callable[[str], list[str]] = memory.chunk) -> Callable[..., Any]:
    def write(self: Any, text: str, source: str) -> list[str]:
        return [self.stores.add("knowledge_base", key(source, part), part, source=source) for part in split(text)]

    return write


def any_documents(random: Random) -> tuple[list[tuple[str, str]]]:
    texts = [". ".join(phrase(random) for _ in range(random.choice([1, 40]))) for _ in range(2)]
    return ([(random.choice(texts), random.choice("AB")) for _ in range(3)],)


WRITE_KNOWLEDGE_BASE = Exercise(
    Manager.write_knowledge_base,
    wrong=[
        write_with(lambda source, part: part),
        write_with(lambda source, part: source),
        write_with(lambda source, part: source + part),
        write_with(lambda source, part: f"{source} {part}", split=lambda text: [text]),
    ],
    also_right=[write_with(lambda source, part: json.dumps([part, source]))],
    observe=passages_after,
    hint='For each part of chunk(text), call self.stores.add("knowledge_base", key, part, source=source), which '
    "returns an id. Make the key from the source and the part, with a separator between them.",
    generate=any_documents,
    cases=[
        Case([("Ice.", "A"), ("Salt.", "A")], expect=["[A] Ice.", "[A] Salt."], why="two texts from one source"),
        Case([("Ice.", "A"), ("Ice.", "A")], expect=["[A] Ice."], why="the same document twice"),
        Case([("Ice.", "A"), ("Ice.", "B")], expect=["[A] Ice.", "[B] Ice."], why="one text from two sources"),
        Case([("12 km", "A"), ("2 km", "A1")], expect=["[A] 12 km", "[A1] 2 km"], why="a key needs a separator"),
        Case([("km 12", "A"), ("km 1", "2A")], expect=["[2A] km 1", "[A] km 12"], why="a key needs a separator"),
    ],
)

# read_knowledge_base


def passages_read(answer: Callable[..., Any], texts: list[str], query: str, k: int) -> list[str]:
    """Store the texts with the sources doc1, doc2 and so on, and return the lines of the section below its guide."""
    manager = new_manager()
    for number, text in enumerate(texts, 1):
        manager.write_knowledge_base(text, f"doc{number}")
    return list(answer(manager, query, k).splitlines()[2:])


def read_with(keep: Callable[[float], bool], most: int | None = None) -> Callable[..., Any]:
    def read(self: Any, query: str, k: int = 3) -> str:
        hits = self.stores.search("knowledge_base", query, most or k)
        return str(
            memory.section("Title", "Guide", [f"[{h.metadata['source']}] {h.text}" for h in hits if keep(h.score)])
        )

    return read


def any_search(random: Random) -> tuple[list[str], str, int]:
    texts = [" ".join(random.sample(WORDS, size)) for size in random.sample([1, 2, 3, 5, 7], 4)]
    return texts, " ".join(random.sample(WORDS, 2)), random.randint(1, 4)


READ_KNOWLEDGE_BASE = Exercise(
    Manager.read_knowledge_base,
    wrong=[read_with(lambda score: True), read_with(lambda score: score >= memory.MIN_SCORE, most=3)],
    also_right=[read_with(lambda score: not score < memory.MIN_SCORE)],
    observe=passages_read,
    hint='self.stores.search("knowledge_base", query, k) returns hits. Keep those whose .score is MIN_SCORE or more, '
    'and make each line from hit.metadata["source"] and hit.text.',
    generate=any_search,
    cases=[
        Case(["salt ice", "ice"], "ice", 3, expect=["- [doc2] ice", "- [doc1] salt ice"], why="the best comes first"),
        Case(["salt ice", "ice"], "ice", 1, expect=["- [doc2] ice"], why="at most k"),
        Case(["salt ice", "ice"], "moon", 3, expect=[], why="nothing is relevant"),
    ],
)

# write_entity


def entities_after(answer: Callable[..., Any], mentions: list[tuple[str, str]]) -> list[str]:
    """Write each name as a person with its description, and list what the store then holds."""
    manager = new_manager()
    for name, description in mentions:
        answer(manager, name, "person", description)
    return [hit.text for hit in stored(manager, "entity")]


def merge_with(merge: Callable[[list[str], str], list[str]]) -> Callable[..., Any]:
    def write(self: Any, name: str, type: str, description: str) -> str:
        known = self.stores.search("entity", name, 1, entity=name.casefold())
        notes = merge(known[0].metadata["notes"] if known else [], description)
        text = f"{name} ({type}): {'; '.join(notes)}"
        return str(self.stores.add("entity", name.casefold(), text, entity=name.casefold(), notes=notes))

    return write


def any_mentions(random: Random) -> tuple[list[tuple[str, str]]]:
    return ([(random.choice(["Mo", "MO", "Lin"]), random.choice(WORDS[:5])) for _ in range(random.randint(2, 8))],)


WRITE_ENTITY = Exercise(
    Manager.write_entity,
    wrong=[
        merge_with(lambda notes, new: [new]),
        merge_with(lambda notes, new: [*notes, new][-3:]),
        merge_with(lambda notes, new: list(dict.fromkeys([*notes, new]))[:3]),
    ],
    also_right=[merge_with(lambda notes, new: list(dict.fromkeys([*notes, new]))[-3:])],
    observe=entities_after,
    hint='Start from known[0].metadata["notes"], or from an empty list. Add the description if it is new. '
    "notes[-MAX_NOTES:] gives the last few.",
    generate=any_mentions,
    cases=[
        Case([("mo", "a pilot"), ("Mo", "in Oslo")], expect=["Mo (person): a pilot; in Oslo"], why="two mentions"),
        Case([("Mo", "a pilot"), ("Mo", "a pilot")], expect=["Mo (person): a pilot"], why="the same note twice"),
        Case([("Mo", note) for note in "abcd"], expect=["Mo (person): b; c; d"], why="the oldest note leaves"),
    ],
)

# few_shot


def turns(*contents: str) -> list[Json]:
    roles = ["system", *["user", "assistant"] * len(contents)]
    return [{"role": role, "content": content} for role, content in zip(roles, contents, strict=False)]


def few_shot_with_python_replies(instruction: str, examples: Json, text: str) -> list[Json]:
    return turns(instruction, *(str(part) for pair in examples.items() for part in pair), text)


def few_shot_by_position(instruction: str, examples: Json, text: str) -> list[Json]:
    pairs = [(example, json.dumps(reply, separators=(",", ":"))) for example, reply in examples.items()]
    return turns(instruction, *(part for pair in pairs for part in pair), text)


def any_examples(random: Random) -> tuple[str, Json, str]:
    examples = {phrase(random): {"words": phrase(random).split()} for _ in range(random.randint(0, 3))}
    return phrase(random), examples, phrase(random)


FEW_SHOT = Exercise(
    memory.few_shot,
    wrong=[few_shot_with_python_replies],
    also_right=[few_shot_by_position],
    hint="Start with a system message. Add a user and an assistant message for each pair of replies.items(). "
    "The real text is a user message too.",
    generate=any_examples,
    cases=[
        Case("Count.", {"a b": {"n": 2}}, "c", expect=turns("Count.", "a b", '{"n":2}', "c"), why="one example"),
        Case("Count.", {}, "c", expect=turns("Count.", "c"), why="no examples"),
    ],
)

# is_mentioned


def matching(pattern: Callable[[str], str]) -> Callable[[str, str], bool]:
    return lambda name, text: bool(name.strip() and re.search(pattern(name), text, re.IGNORECASE))


def is_mentioned_without_a_pattern(name: str, text: str) -> bool:
    name = name.lower()
    text = f" {text.lower()} "
    starts = [start for start in range(1, len(text) - len(name)) if text.startswith(name, start)]
    edges = [text[start - 1] + text[start + len(name)] for start in starts]
    return bool(name.strip()) and any(not any(c.isalnum() or c == "_" for c in edge) for edge in edges)


def any_name(random: Random) -> tuple[str, str]:
    text = random.choice([" ", ", "]).join(random.sample(NAMES, 4))
    return random.choice(NAMES), random.choice([text, text.lower()])


IS_MENTIONED = Exercise(
    memory.is_mentioned,
    wrong=[
        matching(re.escape),
        matching(lambda name: rf"(?<!\w){name}(?!\w)"),
        matching(lambda name: rf"\b{re.escape(name)}\b"),
    ],
    also_right=[is_mentioned_without_a_pattern, matching(lambda name: rf"(^|\W){re.escape(name)}(\W|$)")],
    hint=r"re.escape(name) makes its symbols plain. \b fails after C++, so put the name between the lookarounds "
    r"(?<!\w) and (?!\w), which match where no letter, digit or _ is next to it. Search with re.IGNORECASE, and "
    "return True or False.",
    generate=any_name,
    cases=[
        Case("Cassini", "the cassini probe", expect=True, why="capitals do not matter"),
        Case("NASA", "I met Priya Nair.", expect=False, why="an invented name"),
        Case("Ana", "I flew to Canada.", expect=False, why="part of another word"),
        Case("Ana", "In Canada, Ana skis.", expect=True, why="a later match counts"),
        Case("Dr. Lee", "Dry Lee", expect=False, why="a full stop is only a full stop"),
        Case("C++", "I write C++ daily.", expect=True, why="a name that ends in a symbol"),
        Case("", "Hello.", expect=False, why="a blank name"),
    ],
)

# extract_entities


def extracted(answer: Callable[..., Any], text: str, model_says: list[tuple[str, str]]) -> Json:
    """Run the answer with a stand-in for the model, which lists these names and types."""

    def ask_for_json(messages: list[Json], schema: Json) -> Json:
        if messages != memory.few_shot(memory.ENTITY_INSTRUCTION, memory.ENTITY_EXAMPLES, text):
            raise ValueError("Pass `messages` to self.ask_for_json as they are.")
        if schema != memory.ENTITY_SCHEMA:
            raise ValueError("Pass ENTITY_SCHEMA to self.ask_for_json.")
        return {"entities": [{"name": name, "type": type} for name, type in model_says]}

    manager = new_manager()
    manager.ask_for_json = ask_for_json
    return {"returned": answer(manager, text), "stored": [hit.text for hit in stored(manager, "entity")]}


def extract_with(is_real: Callable[[str, str], bool]) -> Callable[..., Any]:
    def extract(self: Any, text: str) -> list[str]:
        messages = memory.few_shot(memory.ENTITY_INSTRUCTION, memory.ENTITY_EXAMPLES, text)
        names = []
        for entity in self.ask_for_json(messages, memory.ENTITY_SCHEMA)["entities"]:
            if is_real(entity["name"], text):
                self.write_entity(entity["name"], entity["type"], f'mentioned in "{text}"')
                names.append(entity["name"])
        return names

    return extract


def any_reply(random: Random) -> tuple[str, list[tuple[str, str]]]:
    listed = [(name, random.choice(memory.ENTITY_TYPE["enum"])) for name in random.sample(NAMES, 3)]
    return " and ".join(random.sample(NAMES, 5)), listed


MO = {"returned": ["Mo"], "stored": ['Mo (person): mentioned in "I met Mo."']}
EXTRACT_ENTITIES = Exercise(
    Manager.extract_entities,
    wrong=[extract_with(lambda name, text: True), extract_with(lambda name, text: name in text)],
    also_right=[extract_with(is_mentioned_without_a_pattern)],
    observe=extracted,
    hint='self.ask_for_json(messages, ENTITY_SCHEMA) gives {"entities": [{"name": ..., "type": ...}]}. '
    "Call self.write_entity(name, type, note) for each one that passes is_mentioned.",
    generate=any_reply,
    cases=[
        Case("I met Mo.", [("Mo", "person")], expect=MO, why="a real name"),
        Case("I met Mo.", [("Lima", "place"), ("Mo", "person")], expect=MO, why="an invented name"),
        Case("Monday?", [("Mo", "person")], expect={"returned": [], "stored": []}, why="part of another word"),
    ],
)

# choose_chunking


def choose_chunking() -> tuple[int, float]:
    return 300, 0.3


def held_out(answer: Callable[..., Any], measure: str) -> int:
    size, threshold = answer()
    return try_settings(size, threshold, "held_out")[measure]


CHOOSE_CHUNKING = Exercise(
    choose_chunking,
    wrong=[lambda: (400, 0.1), lambda: (400, 0.5), lambda: (1600, 0.2), lambda: (400, memory.MIN_SCORE)],
    also_right=[lambda: (400, 0.35), lambda: (300, 0.25), lambda: (100, 0.35)],
    observe=held_out,
    hint="Put the threshold just above the off-topic scores in the plot. Smaller chunks save tokens, but they raise "
    "the off-topic scores, so look at the plot again after you change the size.",
    cases=[
        Case("answers found", expect=AtLeast(10), why="of 12 questions that the notes answer"),
        Case("off topic, with a passage", expect=AtMost(1), why="of 12 questions that they do not"),
        Case("tokens", expect=AtMost(200), why="on average, for a question that they answer"),
    ],
)

PIECES = [
    SECTION,
    CHUNK,
    WRITE_KNOWLEDGE_BASE,
    READ_KNOWLEDGE_BASE,
    WRITE_ENTITY,
    FEW_SHOT,
    IS_MENTIONED,
    EXTRACT_ENTITIES,
]
EXERCISES = [CHOOSE_CHUNKING]
