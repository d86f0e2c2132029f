"""Which namespace a table belongs to.

A table's name is its namespace, an underscore and its own name. So the start of a name is not enough: SHOP_EU_ORIGINS
belongs to SHOP_EU and not to SHOP, while SHOP_FACT_HISTORY belongs to SHOP and not to SHOP_FACT.
"""

from collections.abc import Iterable, Sequence

MARK = "NAMESPACE_MARK"  # an empty table, which shows that a namespace exists
# The tables that the package makes, in every format. Whatever comes before one of these names is a namespace.
PACKAGE_TABLES = (
    MARK,
    "CONVERSATIONAL_MEMORY",
    "CONVERSATION_INDEX",
    "ECHOES",
    "ENGINE_MEMORY",
    "ENTITY_CLAIMS",
    "ENTITY_MEMORY",
    "EPISODE_MEMORY",
    "EXPIRIES",
    "FACTS",
    "FACT_HISTORY",
    "FACT_MEMORY",
    "LANGGRAPH_MEMORY",
    "MEMORY_FORMAT",
    "ORIGINS",
    "SEMANTIC_MEMORY",
    "STATE_MEMORY",
    "SUMMARY_MEMORY",
    "TOOLBOX_MEMORY",
    "TOOL_LOG_MEMORY",
    "USER_LOCKS",
    "VECTOR_INDEXES",
    "WORKFLOW_MEMORY",
)


def namespaces_in(tables: Iterable[str]) -> set[str]:
    """Return the namespaces that these tables show to exist."""
    return {namespace for namespace in map(_namespace_of_package_table, tables) if namespace is not None}


def tables_of(namespace: str, tables: Sequence[str], *, nested: bool = False) -> list[str]:
    """Return those of a database's tables that are the namespace's. `nested` adds those of SHOP_EU to those of SHOP.

    A table that the package did not name belongs to the longest namespace that its name starts with.
    """
    known = namespaces_in(tables) | {namespace}
    found = []
    for table in tables:
        owner = _namespace_of_package_table(table)
        if owner is None:
            owner = max((other for other in known if table.upper().startswith(f"{other}_")), key=len, default="")
        if owner == namespace or (nested and owner.startswith(f"{namespace}_")):
            found.append(table)
    return found


def _namespace_of_package_table(table: str) -> str | None:
    name = table.upper().removesuffix("_DELETIONS")  # SQLite keeps such a log beside each vector table
    for ending in PACKAGE_TABLES:
        if name == ending or name.endswith(f"_{ending}"):
            return name.removesuffix(ending).removesuffix("_")
    return None
