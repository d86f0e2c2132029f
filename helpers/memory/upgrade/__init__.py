"""Bringing an older database up to today's format. Nobody needs to read this folder to understand the rest.

Each user is converted in one transaction, which is harmless to repeat. So an upgrade that is killed goes on at the
next opening.
"""

import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from sqlalchemy import select

from ...stores.database import SHARED_SCOPE
from ...stores.format import FORMAT_VERSION
from ...stores.manager import StoreManager
from ..origins import Link
from ..scope import Scope
from . import format_1, format_2

STAMP_LOCK = "(the format's stamp)"  # a user's id, whose transactions keep two processes from changing it at once

_upgrading = threading.local()


def upgrade_database(scope: Scope) -> None:
    """Convert every user's records, if the database has any of an older format."""
    if oldest_format(scope.stores.format.stamp) == FORMAT_VERSION or getattr(_upgrading, "is_running", False):
        return
    _upgrading.is_running = True  # opening each user's memory leads here again
    try:
        _upgrade_everybody(scope)
    finally:
        _upgrading.is_running = False


def _upgrade_everybody(scope: Scope) -> None:
    stores = scope.stores
    with stores.for_user(STAMP_LOCK).transaction():
        version = oldest_format(stores.format.read_stamp())
        stores.format.amend(version=FORMAT_VERSION, upgrading_from=version)  # first, so that an older package keeps out
    if version == 1:
        stores.database.rebuild_keyword_terms(list(stores.get_all_vector_stores()))
    for each in scopes_of(scope, users_of(stores)):
        with each.stores.transaction():
            if oldest_format(stores.format.read_stamp()) == FORMAT_VERSION:
                return  # another process has finished, and what it has written since must not be converted
            upgrade_user(each, version)
    with stores.for_user(STAMP_LOCK).transaction():
        stores.format.amend(upgrading_from=FORMAT_VERSION)


def oldest_format(stamp: Mapping[str, Any]) -> int:
    """Return the oldest format that a database with this stamp may have records in."""
    if "upgrading_from" in stamp:
        return int(stamp["upgrading_from"])
    is_half_way = "upgraded" in stamp and len(stamp["upgraded"]) < 2  # format 2 listed which of its two steps were done
    return 1 if is_half_way else int(stamp["version"])


def scopes_of(scope: Scope, user_ids: Iterable[str]) -> Iterator[Scope]:
    """Open these users' scopes, the shared ones first. The others can read those, as their answers may repeat them."""
    shared = {id: scope.open_other(id) for id in sorted(users_of(scope.stores)) if id.startswith(SHARED_SCOPE)}
    for user_id in sorted(user_ids, key=lambda id: (id not in shared, id)):
        opened = scope.open_other(user_id)
        if not opened.is_shared:
            opened.shared = tuple(shared.values())
        yield opened


def upgrade_user(scope: Scope, version: int, up_to_date: Collection[Link] = ()) -> None:
    """Convert whatever this user has in this format, or in a later one. The origins that are `up_to_date` are left."""
    with scope.stores.transaction():
        format_2.move_statements(scope.stores)
        if version == 1:
            format_1.Upgrade(scope).run()
        format_2.Upgrade(scope).run(up_to_date)


def users_of(stores: StoreManager) -> set[str]:
    """Return the id of every user who has anything in the database."""
    database = stores.database
    tables = [*stores.get_tables().values(), *format_2.old_tables(database).values()]
    rows = [row for table in tables for row in database.query(select(table.c.user_id).distinct())]
    with_vectors = [user for name in stores.get_all_vector_stores() for user in database.vector_users(name)]
    return {row["user_id"] for row in rows}.union(with_vectors)
