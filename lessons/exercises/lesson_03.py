"""Checks, hints and solutions for lesson 03. Try the exercises before you read on."""

import re
from collections.abc import Callable
from dataclasses import replace
from random import Random
from typing import Any

from sqlalchemy import Engine, inspect

from helpers.course.building import scratch_stores, solution
from helpers.course.exercises import Case, Exercise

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


# An Oracle Text query


def text_query(question: str) -> str:
    words = re.findall(r"\w+", question)
    return " ACCUM ".join("{" + word + "}" for word in words)


def text_query_split_at_spaces(question: str) -> str:
    return " ACCUM ".join("{" + word + "}" for word in question.split())


def text_query_without_braces(question: str) -> str:
    return " ACCUM ".join(re.findall(r"\w+", question))


def text_query_needing_every_word(question: str) -> str:
    return text_query(question).replace(" ACCUM ", " AND ")


def text_query_with_commas(question: str) -> str:
    words = "".join(character if character.isalnum() else " " for character in question.lower()).split()
    return ", ".join(f"{{{word}}}" for word in dict.fromkeys(words))


def searched_for(answer: Callable, question: str) -> list[str] | str:
    """Read the query by the rules in the Oracle Text Reference, where a comma is short for ACCUM."""
    query = answer(question).strip()
    word = r"\{\w+\}"
    if query and not re.fullmatch(rf"{word}((\s*,\s*|\s+ACCUM\s+){word})*", query, re.IGNORECASE):
        return f"{query!r} is not a series of single words in braces, joined by ACCUM"
    return sorted(set(re.findall(r"\{(\w+)\}", query.lower())))


def some_question(random: Random) -> tuple[str]:
    words = random.sample(["plume", "E21", "near", "NOT", "about", "Titan", "2015", "océan"], random.randint(1, 4))
    return ("".join(word + random.choice([" ", "? ", "-", " & ", "} ", ", ", "% "]) for word in words),)


TEXT_QUERY = Exercise(
    solution=text_query,
    wrong=[text_query_split_at_spaces, text_query_without_braces, text_query_needing_every_word],
    also_right=[text_query_with_commas],
    observe=searched_for,
    generate=some_question,
    hint='re.findall(r"\\w+", question) gives the words. Put each in braces, and join them with " ACCUM ".',
    cases=[
        Case("flyby E21", expect=["e21", "flyby"], why="the words that your query searches for"),
        Case("Is it near Titan?", expect=["is", "it", "near", "titan"], why="NEAR and ? are operators"),
        Case("ice} NOT {rock", expect=["ice", "not", "rock"], why="braces in the question"),
        Case("?!", expect=[], why="no words give an empty query"),
    ],
)


# Blending two searches


def hybrid_scores(meaning: dict[str, float], words: dict[str, float], weight: float) -> dict[str, float]:
    best = max(words.values(), default=1)
    return {id: weight * meaning.get(id, 0) + (1 - weight) * words.get(id, 0) / best for id in meaning | words}


def hybrid_scores_unscaled(meaning: dict[str, float], words: dict[str, float], weight: float) -> dict[str, float]:
    return {id: weight * meaning.get(id, 0) + (1 - weight) * words.get(id, 0) for id in meaning | words}


def hybrid_scores_of_meaning_only(meaning: dict[str, float], words: dict[str, float], weight: float) -> dict:
    return {id: score for id, score in hybrid_scores(meaning, words, weight).items() if id in meaning}


def hybrid_scores_added_up(meaning: dict[str, float], words: dict[str, float], weight: float) -> dict[str, float]:
    scores = {id: weight * score for id, score in meaning.items()}
    for id, score in words.items():
        scores[id] = scores.get(id, 0) + (1 - weight) * score / max(words.values())
    return scores


def some_scores(random: Random) -> tuple[dict[str, float], dict[str, float], float]:
    meaning = {id: round(random.random(), 2) for id in random.sample("abcd", random.randint(0, 3))}
    words = {id: round(random.uniform(0.1, 9), 1) for id in random.sample("abcd", random.randint(0, 3))}
    return meaning, words, round(random.random(), 1)


HYBRID_SCORES = Exercise(
    solution=hybrid_scores,
    wrong=[hybrid_scores_unscaled, hybrid_scores_of_meaning_only],
    also_right=[hybrid_scores_added_up],
    generate=some_scores,
    hint="`meaning | words` has every id. Divide by the best keyword score; max(..., default=1) copes with none.",
    cases=[
        Case({"a": 0.8, "b": 0.4}, {"a": 2, "b": 8}, 0.5, expect={"a": 0.525, "b": 0.7}, why="scaled by the best"),
        Case({"a": 0.8}, {}, 0.7, expect={"a": 0.56}, why="no keyword matches"),
        Case({"a": 0.8}, {"e21": 3}, 0.7, expect={"a": 0.56, "e21": 0.3}, why="found by keywords alone"),
    ],
)


# Building a vector index


def index_statement(table: str, rows: int, dimensions: int, pool_bytes: int) -> str:
    needed = 1.5 * rows * dimensions * 4
    organization = "INMEMORY NEIGHBOR GRAPH" if needed <= pool_bytes else "NEIGHBOR PARTITIONS"
    return (
        f"CREATE VECTOR INDEX {table}_IX ON {table} (embedding) "
        f"ORGANIZATION {organization} DISTANCE COSINE WITH TARGET ACCURACY 95"
    )


def index_statement_without_the_links(table: str, rows: int, dimensions: int, pool_bytes: int) -> str:
    return index_statement(table, rows, dimensions, int(1.5 * pool_bytes))


def index_statement_euclidean(table: str, rows: int, dimensions: int, pool_bytes: int) -> str:
    return index_statement(table, rows, dimensions, pool_bytes).replace("COSINE", "EUCLIDEAN")


def index_statement_with_the_default_distance(table: str, rows: int, dimensions: int, pool_bytes: int) -> str:
    organization = "neighbor partitions" if 6 * rows * dimensions > pool_bytes else "inmemory neighbor graph"
    return f"create vector index by_meaning on {table}(embedding)\norganization {organization} with target accuracy 95"


# The part of the syntax in Oracle's AI Vector Search User's Guide that the lesson uses
INDEX_SYNTAX = re.compile(
    r'CREATE VECTOR INDEX (IF NOT EXISTS )?"?\w+"? ON "?(?P<table>\w+)"? ?\( ?EMBEDDING ?\) '
    r"ORGANIZATION (?P<kind>INMEMORY (NEIGHBOR )?GRAPH|(NEIGHBOR )?PARTITIONS)"
    r"( (WITH )?DISTANCE (?P<distance>\w+))?( WITH TARGET ACCURACY (?P<accuracy>\d+))?"
)


def index_built(answer: Callable, table: str, rows: int, dimensions: int, pool_bytes: int) -> dict | str:
    statement = " ".join(answer(table, rows, dimensions, pool_bytes).split())
    found = INDEX_SYNTAX.fullmatch(statement.upper())
    if not found:
        return f"{statement!r} does not follow the lesson's syntax. Check the order, and leave out any semicolon."
    return {
        "table": found["table"],
        "kind": "HNSW" if "GRAPH" in found["kind"] else "IVF",
        "distance": found["distance"] or "COSINE",
        "accuracy": found["accuracy"] and int(found["accuracy"]),
    }


def some_table(random: Random) -> tuple[str, int, int, int]:
    rows = random.randrange(1000, 500_000, 1000)
    dimensions = random.choice([384, 768, 1536])
    return f"NOTES_{random.randrange(100)}", rows, dimensions, rows * dimensions * random.choice([0, 2, 5, 7, 20])


def index_of(kind: str) -> dict:
    return {"table": "NOTES", "kind": kind, "distance": "COSINE", "accuracy": 95}


INDEX_STATEMENT = Exercise(
    solution=index_statement,
    wrong=[index_statement_without_the_links, index_statement_euclidean],
    also_right=[index_statement_with_the_default_distance],
    observe=index_built,
    generate=some_table,
    hint="HNSW needs 1.5 * rows * dimensions * 4 bytes. Only the words after ORGANIZATION differ.",
    cases=[
        Case("NOTES", 10_000, 384, 256_000_000, expect=index_of("HNSW"), why="it fits in the pool"),
        Case("NOTES", 10_000, 384, 0, expect=index_of("IVF"), why="a server with no pool"),
        Case("NOTES", 150_000, 384, 256_000_000, expect=index_of("IVF"), why="the vectors fit, but not their links"),
    ],
)

PIECES = [INIT, ADD, SEARCH]
EXERCISES = [TEXT_QUERY, HYBRID_SCORES, INDEX_STATEMENT]
