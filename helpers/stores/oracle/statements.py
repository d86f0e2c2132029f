"""The SQL of a vector table. None of it needs a connection, so a lesson can print what Oracle is sent.

`OracleVS` builds most of it, in private functions. Only this file calls them, and `pyproject.toml` pins their version.

Oracle's JSON does not give back what it was given: numbers return as `Decimal`, 2.0 as 2, and keys in any order.
So the JSON column holds a document's metadata twice: as text, to be read back exactly, and sorted by type, to be
filtered. No key of the caller's is at the top level of that column, so none can pose as the owner.
"""

import json
from typing import Any

from langchain_oracledb.vectorstores import DistanceStrategy, oraclevs

from ...checks import check_choice
from ...text import WORD
from ..filters import Comparison, Condition, Value
from ..typed_values import path_of, sort_by_type

COSINE = DistanceStrategy.COSINE
TARGET_ACCURACY = 95
LONGEST_KEYWORD = 64  # bytes; Oracle Text refuses a query with a word that is too long

# The keys of the JSON column
ID_KEY = oraclevs.INTERNAL_ID_KEY  # where OracleVS keeps a document's id
OWNER = "memory_owner"
ORIGINAL = "memory_metadata"
EMBED_AS = "memory_embed_as"  # what was embedded, if not the text

_OPERATORS = """about accum and bt btg bti btp ctxfiltercache definemerge definescore equiv fuzzy haspath inpath mdata
minus mnot mvdata ndata near not nt ntg nti ntp or pattern pt rt sdata sqe syn tr trsyn tt within"""
TEXT_OPERATORS = frozenset(_OPERATORS.split())


def vector_table_ddl(table: str, dimensions: int) -> str:
    """Return what `OracleVS` sends to create a table."""
    columns = ", ".join(f"{name} {type}" for name, type in oraclevs._get_table_dict(dimensions).items())
    return f'CREATE TABLE "{table}" ({columns})'


def vector_index_ddl(table: str, kind: str) -> str:
    """Return what `safe_create_index` sends to build an "hnsw" or an "ivf" index."""
    builders = {"hnsw": oraclevs._get_hnsw_index_ddl, "ivf": oraclevs._get_ivf_index_ddl}
    build = builders[check_choice(kind, builders, "index kind")]
    return str(build(f'"{table}"', COSINE, vector_index_parameters(table, kind))[1])


def vector_index_parameters(table: str, kind: str) -> dict[str, Any]:
    """Return the options for `oraclevs.create_index`, which would otherwise pick a new name on every run."""
    kind = kind.upper()
    return {"idx_name": f"{table}_{kind}_IX", "idx_type": kind, "accuracy": TARGET_ACCURACY, "parallel": 1}


def text_index_ddl(table: str) -> str:
    """Return the DDL of the keyword index. Each commit updates it, and it leaves stop words to `ranking.keywords`."""
    return (
        f'CREATE INDEX "{table}_TEXT_IX" ON "{table}" (text) INDEXTYPE IS CTXSYS.CONTEXT '
        "PARAMETERS ('STOPLIST CTXSYS.EMPTY_STOPLIST SYNC (ON COMMIT)')"
    )


def vector_search_sql(table: str, k: int, filter: dict[str, Any] | None = None, *, exact: bool = False) -> str:
    """Return the SQL of `OracleVS` for a search. It binds the query's vector as :embedding, and the user as :value0."""
    sql: str = oraclevs._get_similarity_search_query(f'"{table}"', COSINE, int(k), filter or scoped_filter("user"))[0]
    if exact:
        return sql.replace(f'/*+ VECTOR_INDEX_TRANSFORM("{table}") */', "").replace("FETCH APPROX", "FETCH EXACT")
    return sql


def keyword_search_sql(table: str, k: int, filter: dict[str, Any] | None = None) -> str:
    """Return the SQL of a search by Oracle Text. It binds the query as :words, and the user as :value0."""
    where, _ = where_clause(filter or scoped_filter("user"))
    return (
        f'SELECT text, metadata, SCORE(1) FROM "{table}" WHERE CONTAINS(text, :words, 1) > 0 AND {where} '
        f"ORDER BY SCORE(1) DESC, id FETCH FIRST {int(k)} ROWS ONLY"
    )


def text_query(words: list[str]) -> str:
    """Return an Oracle Text query for any of these words. It is empty if none of them can be searched for.

    $rover finds rovers too, and {near} is plain text and not an operator. DEFINEMERGE adds up the words' scores, so a
    rare word counts for more than a common one. ACCUM would rank by the number of words found, however common.
    """
    terms = [
        f"${word}" if word.isascii() and word.isalpha() and word.lower() not in TEXT_OPERATORS else "{" + word + "}"
        for word in words
        if WORD.fullmatch(word) and len(word.encode()) <= LONGEST_KEYWORD
    ]
    if len(terms) < 2:
        return "".join(terms)
    operands = ", ".join(f"({term})" for term in terms)
    return f"DEFINEMERGE(({operands}), OR, ADD)"


def update_sql(table: str) -> str:
    """Return the UPDATE that replaces the row with a given key."""
    return f'UPDATE "{table}" SET embedding = :embedding, metadata = :metadata, text = :text WHERE id = :id'


def insert_sql(table: str) -> str:
    """Return the INSERT of `OracleVS`, with named binds."""
    return str(oraclevs.INSERT_QUERY.format(table_name=f'"{table}"', values=":id, :embedding, :metadata, :text"))


def where_clause(filter: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return an `OracleVS` filter as SQL, and its binds."""
    values: list[Any] = []
    sql = oraclevs._generate_where_clause(filter, values)
    return sql, {f"value{number}": value for number, value in enumerate(values)}


def primary_key(id: str) -> bytes:
    """Return the hash under which `OracleVS` files an id."""
    return bytes.fromhex(oraclevs.get_processed_ids(ids=[id])[0][0])


def pack_metadata(user_id: str, metadata: dict[str, Any]) -> dict[str, Any]:
    """Return what the JSON column holds of a user's metadata."""
    return {OWNER: user_id, ORIGINAL: json.dumps(metadata), **sort_by_type(metadata, _comparable)}


def scoped_filter(user_id: str, condition: Condition | None = None) -> dict[str, Any]:
    """Return an `OracleVS` filter for the rows that are this user's and meet the condition."""
    mine = {OWNER: {"$eq": user_id}}
    return mine if condition is None else {"$and": [mine, _to_filter(condition)]}


def _to_filter(condition: Condition) -> dict[str, Any]:
    if isinstance(condition, Comparison):
        return {path_of(condition): {condition.operator: _comparable(condition.value)}}
    if not condition.parts:  # OracleVS writes malformed SQL for an empty group. Every row has an owner.
        return {OWNER: {"$exists": condition.needs != "any"}}
    operator = {"all": "$and", "any": "$or", "none": "$nor"}[condition.needs]
    return {operator: [_to_filter(part) for part in condition.parts]}


def _comparable(value: Value) -> Value:
    """Return a value that Oracle can bind, and that sorts as the original does."""
    if isinstance(value, str):
        return f"={value}"  # an empty string would be bound as NULL
    if isinstance(value, bool):
        return int(value)
    if abs(value) >= 10**38:  # a NUMBER has 38 digits, and lies between 1e-130 and 1e126
        return float(max(-1e125, min(value, 1e125)))
    return value if abs(value) >= 1e-125 else 0
