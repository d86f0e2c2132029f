"""A vector table's two indexes: Oracle Text for keywords, and HNSW or IVF for vectors."""

import warnings
from typing import TYPE_CHECKING, Any, Literal

from langchain_oracledb.vectorstores import OracleVS, oraclevs

from ...errors import StorageError
from ..indexes import IndexKind, IndexReport
from .errors import has_code
from .statements import text_index_ddl, vector_index_parameters

if TYPE_CHECKING:
    from .database import OracleDatabase

ALREADY_THERE = ("ORA-00955", "ORA-01408", "ORA-29879")  # another process built it first
NO_VECTOR_POOL = ("ORA-51962", "ORA-51961")
NO_ORACLE_TEXT = "ORA-29833"
BUILD_FAILED = "ORA-29855"  # wraps an error from inside Oracle Text, which may be any of the above


def create_text_index(database: "OracleDatabase", table: str) -> None:
    """Give `table` a keyword index. If the server has no Oracle Text, say so, once."""
    if not database.has_oracle_text:
        return
    index = find_index(database, table, "CONTEXT")
    if index:
        if index["domidx_opstatus"] != "FAILED" or index["status"] == "INPROGRS":
            return
        with database.ddl_cursor() as cursor:  # what a failed build leaves behind blocks every write
            cursor.execute(f'DROP INDEX "{index["index_name"]}" FORCE')
    try:
        with database.ddl_cursor() as cursor:
            cursor.execute(text_index_ddl(table))
    except StorageError as error:
        if has_code(error, NO_ORACLE_TEXT):
            database.has_oracle_text = False
            warnings.warn(
                f"Oracle at {database.address} has no Oracle Text, so keyword search reads every document in Python. "
                "That is slower, and matches whole words only. `python course.py oracle up` starts one that has it.",
                stacklevel=2,
            )
        elif has_code(error, BUILD_FAILED) or not has_code(error, *ALREADY_THERE):
            raise


def create_vector_index(database: "OracleDatabase", oracle_vs: OracleVS, table: str, kind: IndexKind) -> IndexReport:
    """Keep the vector index that `table` has. If it has none, build HNSW, or IVF where there is no room for that."""
    existing = _existing_vector_index(database, table, kind)
    if existing:
        return existing
    why_ivf = "as asked"
    if kind != "ivf":
        try:
            return _build(database, oracle_vs, table, "hnsw", "the vector pool has room for it")
        except StorageError as error:
            if kind == "hnsw" or not has_code(error, *NO_VECTOR_POOL):
                raise
            why_ivf = "the server has no vector pool with room for HNSW"
    if not database.query(f'SELECT 1 AS found FROM "{table}" WHERE ROWNUM = 1'):
        reason = "IVF groups the rows that exist, and there are none yet; run this again after loading"
        return IndexReport(table, "exact", False, reason if kind == "ivf" else f"{why_ivf}; {reason}")
    return _build(database, oracle_vs, table, "ivf", why_ivf)


def _build(
    database: "OracleDatabase", oracle_vs: OracleVS, table: str, kind: Literal["hnsw", "ivf"], reason: str
) -> IndexReport:
    try:
        with database.ddl_cursor() as cursor:
            oraclevs.create_index(cursor.connection, oracle_vs, vector_index_parameters(table, kind))
    except StorageError as error:
        theirs = has_code(error, *ALREADY_THERE) and _existing_vector_index(database, table, kind)
        if theirs:
            return theirs
        raise
    return IndexReport(table, kind, True, reason)


def _existing_vector_index(database: "OracleDatabase", table: str, wanted: IndexKind) -> IndexReport | None:
    index = find_index(database, table, "VECTOR")
    if index is None:
        return None
    name = index["index_name"]
    if index["status"] == "UNUSABLE":
        return IndexReport(table, "exact", False, f"{name} is unusable; run DROP INDEX {name}, then this again")
    kind: Literal["hnsw", "ivf"] = "hnsw" if "HNSW" in index["index_subtype"] else "ivf"
    advice = "" if wanted in ("auto", kind) else f"; to have {wanted.upper()}, run DROP INDEX {name} first"
    return IndexReport(table, kind, False, f"{name} was already there{advice}")


def find_index(database: "OracleDatabase", table: str, kind: Literal["CONTEXT", "VECTOR"]) -> dict[str, Any] | None:
    """Return what Oracle's catalogue says of a table's keyword index or vector index, if it has one."""
    indexes = database.query(
        "SELECT index_name, index_type, index_subtype, ityp_name, status, domidx_opstatus "
        "FROM user_indexes WHERE table_name = :name",
        name=table,
    )
    return next((index for index in indexes if kind in (index["ityp_name"], index["index_type"])), None)
