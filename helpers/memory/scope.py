"""One user's records of every kind, and `save`, through which every one of them is written."""

import logging
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any, TypeVar

from ..checks import check_name
from ..errors import ForgottenError
from ..stamps import Stamps
from ..stores.database import SHARED_SCOPE
from ..stores.manager import StoreManager
from ..stores.vectors import Row, Strategy
from .echoes import QUOTE, Echo, Echoes
from .kind import Kind
from .origins import RECORD_ID, Origins, Sources
from .words import stems_in, uncommon_stems

logger = logging.getLogger(__name__)

R = TypeVar("R")
K = TypeVar("K", bound=Kind[Any])

SOURCES_OF_A_WORD = 8  # the most that are kept, so that a word which every answer repeats costs each the same


@dataclass
class Borrowed:
    """The words that a text has taken from a prompt."""

    sources: dict[str, list[str]] = field(default_factory=dict)  # by word, the ids of the records that brought it
    lost: set[str] = field(default_factory=set)  # the words whose records have been forgotten or edited since

    def echoes(self, record_id: str) -> list[Echo]:
        """Return the rows to store for a record that has this text."""
        return [Echo(record_id, word, id) for word, ids in self.sources.items() for id in ids if id != record_id]


class Scope:
    """What every kind of memory is given: one user's stores, the links between records, and the way to write."""

    def __init__(
        self,
        stores: StoreManager,
        stamps: Stamps,
        strategy: Strategy,
        timezone: tzinfo,
        shared: Sequence["Scope"],
        open_other: Callable[[str], "Scope"],
    ) -> None:
        self.stores = stores
        self.user_id = stores.user_id
        self.stamps = stamps
        self.strategy = strategy
        self.timezone = timezone
        self.shared = tuple(shared)  # other scopes that this one searches, and cannot change
        self.open_other = open_other  # opens another user's scope, given the user's id
        self.floor = stores.embeddings.floor
        self.origins = Origins(stores)
        self.echoes = Echoes(stores)
        self.kinds: dict[str, Kind[Any]] = {}  # by the prefix of their ids
        self._is_checked = False  # by `warn_if_empty`

    # Writing

    def save(
        self, kind: Kind[R], records: Sequence[R], sources: Sources | None = None, vectors: Sequence[Row] = ()
    ) -> list[R]:
        """Check the sources, and store the records' rows, vectors and links in one transaction.

        Returns the records as they were stored. With no `sources`, their links stay as they are. A caller that is
        in a transaction already can pass the `vectors` that it made before that began.
        """
        vectors = vectors or kind.embed(records)  # which is slow, so it comes before the transaction
        if not records:
            return []
        if sources is None:
            kind.put(records, vectors)
            self.log_written(map(kind.id_of, records))
            return list(records)
        with self.stores.transaction():
            self.check(sources)
            stored = [self._link(kind, record, sources) for record in records]
            if [kind.text_of(record) for record in stored] != [kind.text_of(record) for record in records]:
                vectors = kind.embed(stored)
            is_new = kind.has_random_ids and list(map(kind.id_of, stored)) == list(map(kind.id_of, records))
            (kind.insert if is_new else kind.put)(stored, vectors)
        self.log_written(map(kind.id_of, stored))
        return stored

    def log_written(self, ids: Iterable[str]) -> None:
        """Log the ids of records that were written. Their words are never logged."""
        if logger.isEnabledFor(logging.INFO):
            logger.info("User %r wrote: %s", self.user_id, list(ids))

    def _link(self, kind: Kind[R], record: R, sources: Sources) -> R:
        """Store a record's origin and echoes. Returns the record to store, without any words that are forgotten."""
        borrowed = self.borrowed(kind.written_in(record), sources)
        if borrowed.lost:
            record = kind.without(record, borrowed.lost) or record
        if repeated := kind.repeated_by(record):
            id = kind.id_of(repeated)
            # A model that copies a record from its prompt is no new source of it: each would keep the other alive.
            if not borrowed.sources and self.origins.has_any(id):
                self.origins.add(id, sources.origin)
                self._share_echoes(id, sources)
            return repeated
        id = kind.id_of(record)
        if not kind.has_random_ids:
            self.unlink([id])  # any record that this one replaces
        self.origins.insert([(id, sources.origin)])
        self.echoes.insert(borrowed.echoes(id))
        return record

    def _share_echoes(self, id: str, sources: Sources) -> None:
        """Note that these sources now bring a record's echoed words too. With none, the words are its own."""
        if sources:
            self.echoes.add(Echo(id, echo.word, source) for echo in self.echoes.of([id]) for source in sources)
        else:
            self.echoes.drop_records([id])

    def unlink(self, ids: Collection[str]) -> None:
        """Delete the origins and echoes of records that are deleted, or that are about to be written anew."""
        self.origins.drop_records(ids)
        self.echoes.drop_records(ids)

    def check(self, sources: Sources) -> None:
        """Raise `ForgottenError` if a source has gone, or has changed since it was read.

        Ids from another system, such as "slack-1017", pass unchecked.
        """
        ours = [id for id in sources if (id in sources.read or RECORD_ID.fullmatch(id)) and self.kind_of(id)]
        found = self.find_many(ours, shared=True)
        for id in ours:
            is_gone = id not in found or (id in sources.read and getattr(found[id], "is_withheld", False))
            if is_gone or (id in sources.read and self.text_of(id, found[id]) != sources.read[id]):
                raise ForgottenError(
                    f"{id} has been forgotten or edited, so what was made from it was not stored. "
                    "Check the id, or start again from what the memory holds now."
                )

    def borrowed(self, text: str, sources: Sources) -> Borrowed:
        """Find out which records brought the words that a text has from its prompt, and which of those have gone."""
        borrowed = Borrowed()
        brought = words_from_prompt(text, sources)
        still_has = self._holders(brought, sources.shown)
        for word in sorted(set().union(*brought.values())):
            if holders := still_has.get(word):
                borrowed.sources[word] = list(dict.fromkeys(holders))[:SOURCES_OF_A_WORD]
            else:
                borrowed.lost.add(word)

        for id, quote in sources.quoted.items():
            wanted = uncommon_stems(quote)
            if not self.find_many([id], shared=True) or self._holders({id: wanted}, {id: quote}).keys() != wanted:
                borrowed.lost.add(QUOTE)
            borrowed.sources.setdefault(QUOTE, []).extend([id, *self.made_of(id)])
        return borrowed

    def _holders(self, wanted: Mapping[str, set[str]], shown: Mapping[str, str]) -> dict[str, list[str]]:
        """Return, by word, which of these records have it now. A part of a record is named in place of the whole."""
        holders: dict[str, list[str]] = defaultdict(list)
        records = self.find_many(wanted, shared=True)
        made_of = self.made_of_each(records)
        for id in sorted(records, key=lambda id: _is_an_answer(records[id])):  # a first-hand source is worth more
            record = records[id]
            if getattr(record, "is_withheld", False):
                continue
            parts = made_of.get(id)
            in_parts = self._holders(dict.fromkeys(parts, wanted[id]), {}) if parts else {}
            text = self.text_of(id, record)
            is_unchanged = id in shown and shown[id] in text  # which spares reading a long record word by word
            in_whole = wanted[id] if is_unchanged else stems_in(text, wanted[id])
            for word in wanted[id]:
                holders[word] += in_parts.get(word) or ([id] if word in in_whole else [])
        return {word: ids for word, ids in holders.items() if ids}

    # Reading

    def register(self, kind: K) -> K:
        """Make a kind of memory take part in forgetting."""
        self.kinds[kind.prefix] = kind
        return kind

    def kind_of(self, id: str) -> Kind[Any] | None:
        """Return the kind of memory that an id belongs to, going by its prefix."""
        return self.kinds.get(check_name(id, "id").partition("_")[0])

    def by_kind(self, ids: Iterable[str]) -> list[tuple[Kind[Any], list[str]]]:
        """Group ids by their kind of memory. An id of no known kind is left out."""
        groups = defaultdict(list)
        for id in dict.fromkeys(ids):
            groups[id.partition("_")[0]].append(id)
        return [(kind, groups[prefix]) for prefix, kind in self.kinds.items() if prefix in groups]

    def find_many(self, ids: Iterable[str], *, shared: bool = False) -> dict[str, Any]:
        """Return the user's own records that have these ids, and with `shared` those of the shared scopes too."""
        found = {}
        for kind, its_ids in self.by_kind(ids):
            found.update(kind.find_many(its_ids))
            for scope in self.shared if shared and kind.is_shared else ():
                found.update(scope.find_many(id for id in its_ids if id not in found))
        return found

    def text_of(self, id: str, record: Any) -> str:
        """Return all the words of a record of any kind."""
        return self.kinds[id.partition("_")[0]].text_of(record)

    def all_words_of(self, id: str, record: Any) -> str:
        """Return the words of a record, and those of the records that it is made of."""
        records = {id: record, **self.find_many(self.made_of(id), shared=True)}
        return "\n".join(self.text_of(id, record) for id, record in records.items())

    def made_of(self, id: str) -> list[str]:
        """Return the ids of the records whose words this one shows, here and in the shared scopes."""
        return self.made_of_each([id]).get(id, [])

    def made_of_each(self, ids: Iterable[str]) -> dict[str, list[str]]:
        """Return `made_of` for several records. One that shows no other's words may be left out."""
        parts: dict[str, list[str]] = defaultdict(list)
        for kind, its_ids in self.by_kind(ids):
            for scope in (self, *self.shared) if kind.is_shared else (self,):
                for id, its_parts in scope.kinds[kind.prefix].made_of(its_ids).items():
                    parts[id] += its_parts
        return parts

    # Shared scopes

    @property
    def is_shared(self) -> bool:
        """Whether several users read this scope."""
        return self.user_id.startswith(SHARED_SCOPE)

    def warn_if_empty(self) -> None:
        """Warn, once, if this shared scope holds nothing. Its name may have been mistyped."""
        if self._is_checked:
            return
        self._is_checked = True
        if not any(store.count() for store in self.stores.get_all_vector_stores().values()):
            name = self.user_id.removeprefix(SHARED_SCOPE)
            fix = f"Check its name, or fill it through client.shared({name!r})."
            warnings.warn(f"The shared scope {name!r} is empty. {fix}", stacklevel=2)


def words_from_prompt(text: str, sources: Sources) -> dict[str, set[str]]:
    """Return, by record, the uncommon words that a text has from its prompt, and not from its own request."""
    request = next(iter(sources.read.values()), "")
    words = uncommon_stems(text, request) if sources.shown else set()
    for own_text in [sources.given, *sources.read.values()]:
        words -= stems_in(own_text, words)
    return {id: found for id, shown in sources.shown.items() if (found := stems_in(shown, words))}


def _is_an_answer(record: object) -> bool:
    return getattr(record, "role", None) == "assistant"
