"""The third rule of forgetting: the user can ask for every record that has some words."""

from collections.abc import Collection
from typing import Any

from ..errors import InvalidInputError
from ..stores.tables import batches
from ..text import STOP_WORDS, words
from .entities.record import Entity
from .facts.history import Fact
from .kind import Kind
from .scope import Scope
from .trash import TrashItems
from .words import all_stems, stems_in
from .workflow import AttemptMemory


def with_words(scope: Scope, wanted: str, leave: Collection[str] = (), spare: Collection[str] = ()) -> list[str]:
    """Return the ids of the records that have all of these words, in any form or order. It reads every record.

    The records in `leave`, and those that were made from them, are left out. So are the kinds whose prefixes are in
    `spare`.
    """
    stems = all_stems(" ".join(word for word in words(wanted) if word not in STOP_WORDS))
    if not stems:
        raise InvalidInputError(f"{wanted!r} names nothing in particular. Give a name, a number or a subject.")
    left = {*leave, *(id for id, _ in scope.origins.naming(leave))}
    found = []
    for prefix, kind in scope.kinds.items():
        ids = [id for id in kind.all_ids() if id.startswith(prefix) and id not in left] if prefix not in spare else []
        for batch in batches(dict.fromkeys(ids)):
            records = kind.find_many(batch).items()
            found += [id for id, record in records if stems_in(_text_of(kind, record), stems) == stems]
    return found


def _text_of(kind: Kind[Any], record: Any) -> str:
    """Return the words that count. An entity goes as a whole only if its name has them, and otherwise its facts do."""
    if isinstance(record, Entity):
        return " ".join([record.name, *record.aliases])
    if isinstance(record, Fact) and record.subject:
        return f"{record.subject.name} {record.content}"
    if isinstance(kind, AttemptMemory):  # its description has words that are in every one, such as "Steps"
        return kind.written_in(record)
    if isinstance(kind, TrashItems):
        copy = kind.copy_in(record)
        subject = copy.subject.name if isinstance(copy, Fact) and copy.subject else ""
        return " ".join([record.value.get("text", ""), subject, kind.text_of(record)])
    return kind.text_of(record)
