"""Checks, hints and solutions for lesson 03. Try the exercises before you read on."""

from collections.abc import Callable
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np
from sqlalchemy import Engine, inspect

from helpers.course.building import scratch_stores, solution
from helpers.course.exercises import Case, Exercise
from helpers.course.exercises.limits import AtLeast, AtMost

StoreManager = solution("stores").StoreManager
Hit = solution("stores").Hit
VECTOR_TABLES = solution("stores").VECTOR_TABLES


# StoreManager.__init__


def init_without_the_prefix(self: Any, engine: Engine, open_store: Callable, user_id: str, prefix: str = "") -> None:
    StoreManager.__init__(self, engine, open_store, user_id)


def init_with_one_store(self: Any, engine: Engine, open_store: Callable, user_id: str, prefix: str = "") -> None:
    StoreManager.__init__(self, engine, open_store, user_id, prefix)
    self.vectors = dict.fromkeys(VECTOR_TABLES, self.vectors["knowledge_base"])


def init_creating_no_tables(self: Any, engine: Engine, open_store: Callable, user_id: str, prefix: str = "") -> None:
    StoreManager.__init__(self, engine, open_store, user_id, prefix)
    self.tool_log.drop(engine)


def opened(answer: Callable, prefix: str) -> dict:
    engine = solution("connection").connect(":memory:")
    stores = object.__new__(StoreManager)
    for _ in range(2):  # the second start finds the tables there already
        answer(stores, engine, lambda name: name, "ana", prefix)
    created = inspect(engine).get_table_names()
    engine.dispose()

    def name_of(table: Any, column: str) -> str:
        if column not in table.columns:
            return f"{table.name}, which has no {column} column"
        return table.name if table.name in created else f"{table.name}, which was not created"

    assert (stores.engine, stores.user_id) == (engine, "ana"), "Keep the lines that set self.engine and self.user_id."
    tables = {"conversation": name_of(stores.conversation, "role"), "tool_log": name_of(stores.tool_log, "tool")}
    return {**tables, "vectors": stores.vectors}


def names_with(prefix: str) -> dict:
    vectors = {kind: prefix + name for kind, name in VECTOR_TABLES.items()}
    return {
        "conversation": f"{prefix}CONVERSATIONAL_MEMORY",
        "tool_log": f"{prefix}TOOL_LOG_MEMORY",
        "vectors": vectors,
    }


INIT = Exercise(
    solution=StoreManager.__init__,
    wrong=[init_without_the_prefix, init_with_one_store, init_creating_no_tables],
    observe=opened,
    generate=lambda random: (f"APP{random.randrange(1000)}_",),
    hint='A table is create_table(engine, tool_log_table(prefix + "TOOL_LOG_MEMORY")). '
    "For the stores, loop over VECTOR_TABLES.items(), and call open_store(prefix + name).",
    cases=[
        Case("MY_", expect=names_with("MY_"), why="the names of what was opened"),
        Case("", expect=names_with(""), why="no prefix"),
    ],
)


# StoreManager.add


def add_trusting_the_caller(self: Any, kind: str, key: str, text: str, **metadata: Any) -> str:
    id = self.make_id(kind, key)
    return self.vectors[kind].add_texts([text], [{"id": id, "user_id": self.user_id, **metadata}], ids=[id])[0]


def add_without_ids(self: Any, kind: str, key: str, text: str, **metadata: Any) -> str:
    id = self.make_id(kind, key)
    self.vectors[kind].add_texts([text], [{**metadata, "id": id, "user_id": self.user_id}])
    return id


def add_updating_in_place(self: Any, kind: str, key: str, text: str, **metadata: Any) -> str:
    metadata.update(id=self.make_id(kind, key), user_id=self.user_id)
    for id in self.vectors[kind].add_texts(texts=[text], metadatas=[metadata], ids=[metadata["id"]]):
        return id
    raise RuntimeError("Refused.")


def add_ignoring_a_refusal(self: Any, kind: str, key: str, text: str, **metadata: Any) -> str:
    id = self.make_id(kind, key)
    self.vectors[kind].add_texts([text], [{**metadata, "id": id, "user_id": self.user_id}], ids=[id])
    return id


REFUSED = "A text that the database refuses"


def stored(answer: Callable, kind: str, writes: list[tuple[str, str]], metadata: dict) -> list[dict] | str:
    """Make each write, a key and a text, as Ana. Return what the store then holds."""
    stores = scratch_stores()
    stores.engine.dispose()  # only the vector stores are used
    if any(text == REFUSED for _, text in writes):
        stores.vectors[kind].add_texts = lambda *arguments, **options: []  # as OracleVS does
    ids = [answer(stores, kind, key, text, **metadata) for key, text in writes]
    if ids != [stores.make_id(kind, key) for key, _ in writes]:
        return f"The method must return the id, and it returned {ids[0]!r}."
    return [{"text": document["text"], **document["metadata"]} for document in stores.vectors[kind].store.values()]


def some_writes(random: Random) -> tuple[str, list[tuple[str, str]], dict]:
    writes = [(random.choice("ab"), f"Note {random.randrange(100)}") for _ in range(random.randint(1, 3))]
    return random.choice(list(VECTOR_TABLES)), writes, random.choice([{}, {"year": random.randint(2000, 2030)}])


def titan(text: str, **metadata: Any) -> list[dict]:
    stores = scratch_stores()
    stores.engine.dispose()
    return [{"text": text, **metadata, "id": stores.make_id("entity", "titan"), "user_id": "ana"}]


ADD = Exercise(
    solution=StoreManager.add,
    wrong=[add_trusting_the_caller, add_without_ids, add_ignoring_a_refusal],
    also_right=[add_updating_in_place],
    observe=stored,
    generate=some_writes,
    hint='In {**metadata, "id": id, "user_id": self.user_id}, the later keys win. '
    "add_texts takes three lists, each with one item here: add_texts([text], [metadata], ids=[id]). "
    "It returns a list of the ids that it stored.",
    cases=[
        Case("entity", [("titan", "A moon")], {"year": 1655}, expect=titan("A moon", year=1655), why="what is stored"),
        Case("entity", [("titan", "A moon"), ("titan", "Hazy")], {}, expect=titan("Hazy"), why="the same key twice"),
        Case(
            "entity", [("titan", "A moon")], {"user_id": "ben"}, expect=titan("A moon"), why="Ana cannot write as Ben"
        ),
        Case("entity", [("titan", REFUSED)], {}, expect=RuntimeError, why="the store returns no id"),
    ],
)


# StoreManager.search


def search_trusting_the_caller(self: Any, kind: str, query: str, k: int = 3, **where: Any) -> list:
    found = self.vectors[kind].similarity_search_with_score(query, k=k, filter={"user_id": self.user_id, **where})
    return [Hit(doc.id, doc.page_content, doc.metadata, 1 - distance) for doc, distance in found]


def search_returning_distances(self: Any, kind: str, query: str, k: int = 3, **where: Any) -> list:
    return [replace(hit, score=1 - hit.score) for hit in StoreManager.search(self, kind, query, k, **where)]


def search_filtering_afterwards(self: Any, kind: str, query: str, k: int = 3, **where: Any) -> list:
    found = self.vectors[kind].similarity_search_with_score(query, k=k)
    hits = [Hit(doc.id, doc.page_content, doc.metadata, 1 - distance) for doc, distance in found]
    return [hit for hit in hits if (where | {"user_id": self.user_id}).items() <= hit.metadata.items()]


def search_with_document_ids(self: Any, kind: str, query: str, k: int = 3, **where: Any) -> list:
    return search_trusting_the_caller(self, kind, query, k, **(where | {"user_id": self.user_id}))


DOCUMENTS = [
    ("ben", "knowledge_base", "salty ocean", "enceladus"),
    ("ana", "knowledge_base", "salty ocean under ice", "enceladus"),
    ("ana", "knowledge_base", "methane ocean lakes haze dunes rain clouds wind", "titan"),
    ("ana", "entity", "ocean moon", "enceladus"),
]


def hits_found(answer: Callable, kind: str, query: str, k: int, where: dict) -> list[tuple[str, float]] | str:
    """Search as Ana, and return the text and the score of each hit."""
    stores = scratch_stores()
    stores.engine.dispose()  # only the vector stores are used
    expected = {}
    for user_id, its_kind, text, topic in DOCUMENTS:
        stores.user_id = user_id
        id = stores.add(its_kind, text, text, topic=topic)
        expected[text] = (id, {"topic": topic, "id": id, "user_id": user_id})
    stores.user_id = "ana"
    hits = answer(stores, kind, query, k, **where)
    if any((hit.id, hit.metadata) != expected.get(hit.text) for hit in hits):
        return "Each Hit needs its document's id, text and metadata, in that order, and then the score."
    return [(hit.text, round(hit.score, 2)) for hit in hits]


def some_search(random: Random) -> tuple[str, str, int, dict]:
    query = " ".join(random.sample(["salty", "ocean", "ice", "methane", "moon"], 2))
    where = random.choice([{}, {"topic": "titan"}, {"topic": "enceladus"}])
    return random.choice(["knowledge_base", "entity", "summary"]), query, random.randint(1, 3), where


OCEAN = ("salty ocean under ice", 0.71)
LAKES = ("methane ocean lakes haze dunes rain clouds wind", 0.25)

SEARCH = Exercise(
    solution=StoreManager.search,
    wrong=[search_trusting_the_caller, search_returning_distances, search_filtering_afterwards],
    also_right=[search_with_document_ids],
    observe=hits_found,
    generate=some_search,
    hint='Pass k=k and filter={**where, "user_id": self.user_id} to similarity_search_with_score. For each '
    '(doc, distance), make Hit(doc.metadata["id"], doc.page_content, doc.metadata, 1 - distance).',
    cases=[
        Case("knowledge_base", "salty ocean", 2, {}, expect=[OCEAN, LAKES], why="each hit's text and score"),
        Case("knowledge_base", "salty ocean", 1, {}, expect=[OCEAN], why="Ben's better match takes no place"),
        Case("knowledge_base", "salty ocean", 1, {"topic": "titan"}, expect=[LAKES], why="the caller's filter"),
        Case("knowledge_base", "salty ocean", 1, {"user_id": "ben"}, expect=[OCEAN], why="Ana cannot search as Ben"),
    ],
)


# Tuning an IVF index


def tune_index() -> tuple[int, int]:
    return 300, 33  # small groups follow the neighbours more closely, but each centre costs a comparison too


def tune_the_groups_alone() -> tuple[int, int]:
    return 50, 7


def tune_for_speed() -> tuple[int, int]:
    return 100, 3


def tune_with_too_many_centres() -> tuple[int, int]:
    return 2000, 50


def tune_with_smaller_groups() -> tuple[int, int]:
    return 500, 45


def unit_vectors(seed: int, count: int) -> np.ndarray:
    vectors = np.random.default_rng(seed).normal(size=(count, 16))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


RECALL = "recall"
COMPARED = "vectors compared"


def on_new_searches(answer: Callable, measure: str) -> float | str:
    """Build the lesson's index on the lesson's points, and search it for 200 targets that the lesson has not used."""
    centre_count, groups = answer()
    if not (isinstance(centre_count, int) and isinstance(groups, int) and 1 <= groups <= centre_count <= 2000):
        return "Return two whole numbers: from 1 to 2,000 centres, and from 1 to that many groups."
    points = unit_vectors(0, 10_000)
    centres = points[:centre_count]
    group_of = (points @ centres.T).argmax(axis=1)
    figures = []
    for target in unit_vectors(2, 200):
        is_compared = np.isin(group_of, np.argsort(-(centres @ target))[:groups])
        true_ten = np.argpartition(-(points @ target), 10)[:10]
        figures.append(is_compared[true_ten].mean() if measure == RECALL else centre_count + is_compared.sum())
    average = float(np.mean(figures))
    return round(average, 3) if measure == RECALL else round(average)


TUNE_INDEX = Exercise(
    solution=tune_index,
    wrong=[tune_the_groups_alone, tune_for_speed, tune_with_too_many_centres],
    also_right=[tune_with_smaller_groups],
    observe=on_new_searches,
    hint="With 50 centres, no number of groups meets both goals. A search compares about "
    "centres + groups * 10,000 / centres vectors. Try a few hundred centres, and open as many groups as that allows.",
    cases=[
        Case(RECALL, expect=AtLeast(0.85), why="it finds most of the true ten"),
        Case(COMPARED, expect=AtMost(1500), why="it does a small part of an exact scan's work"),
    ],
)

PIECES = [INIT, ADD, SEARCH]
EXERCISES = [TUNE_INDEX]
