"""Bringing an older database up to today's format. Nobody needs to read this folder to understand the rest.

Each user is converted in one transaction, which is harmless to repeat. So an upgrade that is killed goes on at the
next opening.
"""

import threading
from collections.abc import Mapping
from typing import Any

from sqlalchemy import select

from ...stores.format import FORMAT_VERSION
from ...stores.manager import StoreManager
from ..scope import Scope
from . import format_1, format_2

_upgrading = threading.local()


def upgrade_database(scope: Scope) -> None:
    """Convert every user's records, if the database has any of an older format."""
    stores = scope.stores
    version = oldest_format(stores.format.stamp)
    if version == FORMAT_VERSION or getattr(_upgrading, "is_running", False):
        return
    _upgrading.is_running = True  # opening each user's memory leads here again
    try:
        stores.format.amend(version=FORMAT_VERSION, upgrading_from=version)  # first, so that an older package keeps out
        if version == 1:
            stores.database.rebuild_keyword_terms(list(stores.get_all_vector_stores()))
        for user_id in sorted(users_of(stores)):
            upgrade_user(scope.open_other(user_id), version)
        stores.format.amend(upgrading_from=FORMAT_VERSION)
    finally:
        _upgrading.is_running = False


def oldest_format(stamp: Mapping[str, Any]) -> int:
    """Return the oldest format that a database with this stamp may have records in."""
    if "upgrading_from" in stamp:
        return int(stamp["upgrading_from"])
    is_half_way = "upgraded" in stamp and len(stamp["upgraded"]) < 2  # format 2 listed which of its two steps were done
    return 1 if is_half_way else int(stamp["version"])


def upgrade_user(scope: Scope, version: int) -> None:
    """Convert whatever this user has in this format, or in a later one."""
    with scope.stores.transaction():
        format_2.move_statements(scope.stores)
        if version == 1:
            format_1.Upgrade(scope).run()
        format_2.Upgrade(scope).run()


def users_of(stores: StoreManager) -> set[str]:
    """Return the id of every user who has anything in the database."""
    database = stores.database
    tables = [*stores.get_tables().values(), *format_2.old_tables(database).values()]
    rows = [row for table in tables for row in database.query(select(table.c.user_id).distinct())]
    with_vectors = [user for name in stores.get_all_vector_stores() for user in database.vector_users(name)]
    return {row["user_id"] for row in rows}.union(with_vectors)
