"""Ingesting: making memory match a set of files, at the cost of only what has changed.

A batch goes in four steps. Its files are recorded as unfinished, with the ids of their old and new passages. The new
passages are stored, the old ones are deleted, and the files are recorded as finished. Wherever a run is stopped,
nothing is lost, and the next run knows what to keep and what to clear away.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..checks import check_metadata, check_name, check_text
from ..errors import InvalidInputError
from ..memory.files import FileMemory, IngestedFile
from ..memory.knowledge import Passage, splitter
from ..stamps import content_id
from . import limits
from .content import Content, Options
from .limits import UnreadableError, UnsupportedError, check_limit
from .report import IngestReport, Progress
from .sources import Source, Sources, list_path, paths_in, same_input, tables_in
from .threads import assign_threads

BATCH = 512  # passages embedded at once, from however many files
OUT_OF_MEMORY = "There is not enough free memory to read it. Close other programs, or split it into smaller parts."


def ingest(
    files: FileMemory,
    what: Any,
    *,
    source: str | None = None,
    metadata: Mapping[str, Any] | None = None,
    thread_id: str | None = None,
    progress: Callable[[Progress], object] | None = None,
    columns: Sequence[str] | None = None,
    encoding: str | None = None,
    day_first: bool | None = None,
    decimal: str | None = None,
    header: bool | None = None,
) -> IngestReport:
    """Read files, folders, a data set or a chat history into memory. docs/files.md explains the options."""
    if progress is not None and not callable(progress):
        raise InvalidInputError(f"progress is {progress!r}. Give a function, such as print.")
    name = None if source is None else check_text(source, "source")
    thread_id = None if thread_id is None else check_name(thread_id, "thread_id")
    options = Options(columns, encoding, day_first, decimal, header)
    run = _Run(files, options, check_metadata(metadata), thread_id, progress)
    if (paths := paths_in(what)) is None:
        run.add_tables(tables_in(what), name)
    elif name and len(paths) > 1:
        raise InvalidInputError(f"One source, {name!r}, cannot name {len(paths)} paths. Ingest them one at a time.")
    else:
        run.add_paths(paths, name)
    run.store_batch()
    return run.report


@dataclass(frozen=True)
class _Change:
    """A file that has been read, and awaits its batch."""

    old: IngestedFile
    new: IngestedFile
    passages: list[Passage]
    messages: list[dict[str, Any]]

    @property
    def unfinished(self) -> IngestedFile:
        """Return the record to keep while the batch is stored: no digest, and both the old ids and the new."""
        return replace(self.new, digest=None, ids=list(dict.fromkeys(self.old.ids + self.new.ids)))


class _Run:
    """One call of `ingest`."""

    def __init__(
        self,
        files: FileMemory,
        options: Options,
        metadata: dict[str, Any],
        thread_id: str | None,
        progress: Callable[[Progress], object] | None,
    ) -> None:
        self.report = IngestReport()
        self._files = files
        self._metadata = metadata
        self._thread_id = thread_id
        self._progress = progress
        self._sources = Sources(files.all(), options, (metadata, thread_id))
        self._split = splitter().split_text
        self._batch: dict[str, _Change] = {}
        self._waiting = 0  # passages and messages in the batch
        self._done = 0  # files
        self._total = 0

    def add_tables(self, tables: dict[str, Iterable[Any]], name: str | None) -> None:
        self._total = len(tables)
        for split, rows in tables.items():
            try:
                self._add(self._sources.of_objects(rows, f"{name}/{split}" if name and split else name))
            except UnreadableError as error:
                raise InvalidInputError(f"{name or split or 'The data'}: {error}") from error

    def add_paths(self, roots: list[Path], name: str | None) -> None:
        found: dict[Path, Path] = {}  # each file, with the path that led to it
        for root in roots:
            listing = list_path(root)
            found.update({path: root for path in listing.files if path not in found})
            for remarks, reasons in ((self.report.skipped, listing.skipped), (self.report.failed, listing.failed)):
                remarks.update({self._sources.label(path, root, name): why for path, why in reasons.items()})
        self._total = len(found)
        for path, root in sorted(found.items()):
            try:
                self._add(self._sources.of_file(path, root, name))
            except (UnreadableError, MemoryError) as error:
                label = self._sources.label(path, root, name)
                reason = OUT_OF_MEMORY if isinstance(error, MemoryError) else str(error)
                if roots == [path]:  # there is no other file to go on with
                    raise InvalidInputError(f"{label}: {reason}") from error
                is_skipped = isinstance(error, UnsupportedError) and path not in roots
                (self.report.skipped if is_skipped else self.report.failed)[label] = reason
                self._advance(label)
        self.report.missing = self._sources.missing([root for root in roots if root.is_dir()])

    def _add(self, source: Source) -> None:
        old = self._sources.known.get(source.name) or IngestedFile(source.name, None, None, [], [])
        is_as_stored = same_input(old.digest, source.digest) and self._files.stored(old) == set(old.ids)
        if source.name in self._batch or (is_as_stored and old.digest == source.digest):
            self._keep(old, replace(old, path=source.path))
            return
        self._show(source.name)
        change = self._read(source, old)
        if is_as_stored and change.new.ids == old.ids:  # an earlier version of the reader gave the same
            self._keep(old, change.new)
            return
        if len(change.new.ids) >= BATCH:  # a large file goes alone, so that no other fails with it
            self.store_batch()
        self._sources.known[source.name] = change.new
        self._batch[source.name] = change
        self._waiting += len(change.new.ids)
        if self._waiting >= BATCH:
            self.store_batch()

    def _keep(self, old: IngestedFile, new: IngestedFile) -> None:
        """Leave a file's passages as they are. Its record may still have a new path or digest."""
        if new != old:
            self._sources.known[new.source] = new
            self._files.record([new])
        self.report.unchanged.append(new.source)
        self._advance(new.source)

    def _read(self, source: Source, old: IngestedFile) -> _Change:
        content = source.read()
        passages = self._passages(content, source.name)
        messages = self._messages(content, old)
        ids = [passage.id for passage in passages] + [message["id"] for message in messages]
        threads = list(dict.fromkeys(message["thread_id"] for message in messages))
        if content.warnings:
            self.report.warnings[source.name] = content.warnings
        return _Change(old, IngestedFile(source.name, source.path, source.digest, ids, threads), passages, messages)

    def _passages(self, content: Content, source: str) -> list[Passage]:
        """Return a file's passages. Ids follow from the text and the source, as `write_knowledge_base`'s do.

        Prose that repeats is kept once. Rows that read alike are all kept, as each is a record of its own.
        """
        passages: dict[str, Passage] = {}
        rows_with: Counter[str] = Counter()  # how many rows so far have had each text
        for part in content.parts:
            for chunk in dict.fromkeys(self._split(part.text)):
                text = check_text(chunk, "A passage", blank=True)
                id = content_id(self._files.knowledge_base.prefix, text, source)
                if "row" in part.metadata:
                    rows_with[id] += 1
                if rows_with[id] > 1:
                    id = content_id(self._files.knowledge_base.prefix, text, source, rows_with[id])
                about = {**part.metadata, **self._metadata, "source": source, "chunk": len(passages) + 1}
                passages.setdefault(id, Passage(id, text, about))
            check_limit(len(passages), limits.MAX_PASSAGES, "passages")
        return list(passages.values())

    def _messages(self, content: Content, old: IngestedFile) -> list[dict[str, Any]]:
        """Return a file's messages. Each id follows from the one before, so a chat that has grown adds only its end."""
        name = self._thread_id or old.source[-240:]
        old_ids = set(old.ids)
        stored = {
            thread: [message for message in self._files.conversation.all(thread) if message.id in old_ids]
            for thread in old.threads
        }
        messages = []
        for chat, thread in zip(content.chats, assign_threads(content.chats, stored, name), strict=True):
            labels = {key: value for key, value in (("conversation_id", chat.id), ("title", chat.title)) if value}
            about = {**labels, **self._metadata, "source": old.source}
            id = thread
            for message in chat.messages:
                id = content_id(self._files.conversation.prefix, id, *map(str, message.values()))
                messages.append({**message, "id": id, "thread_id": thread, "metadata": about})
        return messages

    def store_batch(self) -> None:
        """Store the files that are waiting, in the four steps at the top of this module."""
        if not (changes := list(self._batch.values())):
            return
        self._batch = {}
        self._waiting = 0
        try:
            self._store(changes)
        except MemoryError:
            self.report.failed |= {change.new.source: OUT_OF_MEMORY for change in changes}
            raise
        for change in changes:
            (self.report.replaced if change.old.ids else self.report.new).append(change.new.source)
        self._advance(changes[-1].new.source, len(changes))

    def _store(self, changes: list[_Change]) -> None:
        self._files.record(change.unfinished for change in changes)
        passages = [passage for change in changes for passage in change.passages]
        slices = max(1, round(len(passages) / BATCH))
        for number in range(slices):
            some = passages[number * len(passages) // slices : (number + 1) * len(passages) // slices]
            self.report.added += self._files.knowledge_base.write_changed(some)
            if number + 1 < slices:
                self._show(changes[-1].new.source, len(changes) * (number + 1) / slices)
        for change in changes:
            if change.messages:
                self.report.added += len(set(change.new.ids) - self._files.stored(change.new))
                self._files.conversation.write_many(change.messages)
            stale = sorted(set(change.old.ids) - set(change.new.ids))
            self._files.remove(stale)
            self.report.removed += len(stale)
        self._files.record(change.new for change in changes)

    def _advance(self, source: str, files: int = 1) -> None:
        self._done += files
        self._show(source)

    def _show(self, source: str, partly: float = 0) -> None:
        if self._progress:
            self._progress(Progress(source, self._done + partly, self._total, self.report.added))
