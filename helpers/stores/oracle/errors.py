"""Oracle's error codes, and what to do about each."""

import re

from ...errors import StorageError

FIXES: dict[tuple[str, ...], str] = {
    ("DPY-6005", "ORA-12541"): (
        "Nothing accepted the connection. Start the database with `python course.py oracle up`, "
        "or check the host and port in MEMORY_DATABASE."
    ),
    ("DPY-6001", "ORA-12514"): (
        "The service is still starting, or its name is misspelt. Wait a minute; the container's service is FREEPDB1."
    ),
    ("ORA-01033", "ORA-01109", "DPY-6000"): (
        "The database is starting, stopping or refusing new sessions. Check `python course.py oracle status`, "
        "and try again in a minute."
    ),
    ("DPY-4011", "DPY-1001"): (
        "The connection was closed. Try again: the next call gets a new one. If it keeps happening, "
        "check `python course.py oracle status`."
    ),
    ("DPY-4005",): (
        "The server has stopped answering, or all of the pool's connections are in use. Check "
        "`python course.py oracle status`, and close any connection that you took from `database.pool`."
    ),
    ("DPY-4024",): (
        "The statement took too long. Commit or close any other connection that is changing the same rows, "
        "check `python course.py oracle status`, and try again."
    ),
    ("DPY-4027", "DPY-4000", "DPY-4026"): (
        "The address was read as an alias, and not found. Write it as host:port/service, "
        "or set MEMORY_ORACLE_WALLET to the folder whose tnsnames.ora defines the alias."
    ),
    ("DPY-4017", "DPY-4018", "DPY-4021"): (
        "The address cannot be read. After the @, write host:port/service, tcps://host:port/service, "
        "an alias or a whole descriptor."
    ),
    ("DPY-2018",): "Set MEMORY_ORACLE_WALLET to the unzipped wallet, which must hold ewallet.pem.",
    ("ORA-01017",): (
        "Check the user and password in MEMORY_DATABASE. A Docker volume keeps the passwords of its first start: "
        "see Lost passwords in docs/oracle.md."
    ),
    ("ORA-28000", "ORA-28001"): (
        "The account is locked, or its password has expired. Set the password again: "
        "see Lost passwords in docs/oracle.md."
    ),
    ("ORA-01031", "ORA-01045"): "The user lacks a privilege. Have an administrator grant it DB_DEVELOPER_ROLE.",
    ("ORA-01950", "ORA-01536"): (
        "The user has no room in its tablespace. Have an administrator give it a quota, with ALTER USER."
    ),
    ("ORA-43853",): (
        "This user's tablespace cannot hold VECTOR or JSON columns. Log in as a user whose default tablespace is USERS."
    ),
    ("ORA-12954",): "Oracle Database Free is full, at 12 GB. Delete data, or move to a larger edition.",
    ("ORA-00942",): (
        "The table is missing. Open the memory again to create it. In your own SQL, "
        "take its name from `database.table_name()`."
    ),
    ("ORA-00001",): "A row with that key is already there. Use another id.",
    ("ORA-12899",): "A value is too long for its column. Shorten it.",
    ("ORA-00054", "ORA-00060", "ORA-30006"): "Another session holds a lock. Commit or close it, then try again.",
    ("ORA-51803",): (
        "The table holds vectors of another size. Use the embedding model that it was made with, or a new namespace."
    ),
    ("ORA-51962", "ORA-51961"): (
        "The vector pool, which HNSW needs, is absent or full. Build an IVF index, "
        "or see The vector pool in docs/oracle.md."
    ),
    ("ORA-51928",): "This server cannot change a table that has an HNSW index. Drop that index, and build an IVF one.",
    ("ORA-01408",): "The column already has an index. Drop that one first.",
    ("ORA-29861",): (
        "A keyword index is being built, or its build failed. Try again in a minute. If it persists, "
        "run DROP INDEX table_TEXT_IX FORCE, and open the memory again."
    ),
    ("DRG-50901",): "Oracle Text read a word as an operator. In your own CONTAINS query, put each word in {braces}.",
}
UNKNOWN = "Look up the code at https://docs.oracle.com/error-help/db/."


def error_codes(error: BaseException) -> list[str]:
    """Return the codes in an error's message. One error often wraps another, so the outermost comes first."""
    return re.findall(r"\b(?:ORA|DPY|DRG)-\d{4,5}\b", str(error))


def has_code(error: BaseException, *codes: str) -> bool:
    """Return whether an error, or one that it wraps, has any of these codes."""
    return any(code in codes for code in error_codes(error))


def explain_error(error: BaseException, where: object) -> StorageError:
    """Return an error that gives what the driver said, and the fix for the innermost code that has one."""
    fixes = [fix for code in error_codes(error) for codes, fix in FIXES.items() if code in codes]
    said = " ".join(line for line in str(error).splitlines() if not line.startswith("Help: ")).rstrip(".")
    if isinstance(error, OSError):  # the driver lets some network and TLS errors through as they are
        fixes.append("Check the host in MEMORY_DATABASE, your network, and the wallet and its password if you use one.")
    return StorageError(f"Oracle failed on {where}: {said}. {fixes[-1] if fixes else UNKNOWN}")
