"""Ingesting: making memory match a set of files, at the cost of only what has changed.

A batch goes in four steps. Its files are recorded as unfinished, with the ids of their old and new passages. The new
passages are stored, the old ones are deleted, and the files are recorded as finished. Wherever a run is stopped,
nothing is lost, and the next run knows what to keep and what to clear away.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..checks import check_metadata, check_name, check_text
from ..errors import InvalidInputError
from ..memory.files import FileMemory, IngestedFile
from .changes import Change
from .content import Options
from .limits import UnreadableError, UnsupportedError
from .report import IngestReport, Progress
from .sources import Source, Sources, list_path, paths_in, tables_in

BATCH = 512  # passages embedded at once, from however many files
OUT_OF_MEMORY = "There is not enough free memory to read it. Close other programs, or split it into smaller parts."
NOT_READ_AGAIN = (
    "This version would read it differently, which could bring back what you forgot, so it was left as it is. "
    "To read it afresh, use files.forget() first."
)
MAY_BE_BACK = "Something that you forgot is no longer in it word for word. If it was only changed, forget it again."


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
        self._gone_from_thread = self._forgotten_in_thread()
        self._batch: dict[str, Change] = {}
        self._waiting = 0  # passages and messages in the batch
        self._done = 0  # files
        self._total = 0

    def _forgotten_in_thread(self) -> set[str]:
        """Return the forgotten messages of the thread that was named. A list that has grown is a new source."""
        earlier = [file for file in self._sources.known.values() if self._thread_id in file.threads]
        if not earlier:
            return set()
        stored = {message.id for message in self._files.conversation.all(self._thread_id)}
        given = {id for file in earlier for id in file.fingerprints.get(str(self._thread_id), ())}
        return given & {id for file in earlier for id in file.forgotten(stored)}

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
        if source.name in self._batch or old.digest == source.digest:
            if source.name not in self._batch:
                self._count_forgotten(old.source, old.forgotten(self._files.stored(old)))
            self._keep(old, replace(old, path=source.path))
            return
        self._show(source.name)
        change = Change(self._files, old, source, self._metadata, self._thread_id, self._gone_from_thread)
        self._count_forgotten(source.name, change.forgotten)
        if change.unrecognised and change.is_same_input:
            self.report.warnings[source.name] = [NOT_READ_AGAIN]
            self._keep(old, replace(old, path=source.path))
            return
        if change.unrecognised and change.added:
            change.warnings.append(MAY_BE_BACK)
        if change.warnings:
            self.report.warnings[source.name] = change.warnings
        if len(change.new.ids) >= BATCH:  # a large file goes alone, so that no other fails with it
            self.store_batch()
        self._sources.known[source.name] = change.new
        self._batch[source.name] = change
        self._waiting += len(change.new.ids)
        if self._waiting >= BATCH:
            self.store_batch()

    def _count_forgotten(self, source: str, ids: set[str]) -> None:
        if ids:
            self.report.forgotten[source] = len(ids)

    def _keep(self, old: IngestedFile, new: IngestedFile) -> None:
        """Leave a file's passages as they are. Its record may still have a new path or digest."""
        if new != old:
            self._sources.known[new.source] = new
            self._files.record([new])
        self.report.unchanged.append(new.source)
        self._advance(new.source)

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
            if change.is_same_input and change.new.ids == change.old.ids:  # earlier readers gave the same
                self.report.unchanged.append(change.new.source)
            else:
                (self.report.replaced if change.old.ids else self.report.new).append(change.new.source)
        self._advance(changes[-1].new.source, len(changes))

    def _store(self, changes: list[Change]) -> None:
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
                self.report.added += len({m["id"] for m in change.messages} - self._files.stored(change.new))
                self._files.conversation.write_many(change.messages)
            self._files.remove(change.stale)
            self.report.removed += len(change.stale)
        self._files.record(change.new for change in changes)

    def _advance(self, source: str, files: int = 1) -> None:
        self._done += files
        self._show(source)

    def _show(self, source: str, partly: float = 0) -> None:
        if self._progress:
            self._progress(Progress(source, self._done + partly, self._total, self.report.added))
