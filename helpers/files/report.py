"""How an ingest is going, and how it went."""

from dataclasses import dataclass, field

from ..text import one_line

LISTED = 10  # of each sort of remark, when a report is shown
MISSING = "It was deleted, moved or renamed. Search still finds its old text, until you call files.forget({source!r})."
FORGOTTEN = "{count:,} of its passages or messages stay forgotten. To get them back, use files.forget() and ingest it."


@dataclass(frozen=True)
class Progress:
    """How far an ingest has come."""

    source: str  # the file that is being read or stored
    done: float  # how many files are finished; a large file counts in fractions
    files: int
    added: int

    def __str__(self) -> str:
        return f"{self.done / self.files:4.0%}  {self.added:,} added  {one_line(self.source)}"


@dataclass(repr=False)
class IngestReport:
    """What an ingest did. The counts are of passages and chat messages. The rest names files, by their source."""

    added: int = 0
    removed: int = 0  # those that a changed file no longer has
    new: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # gone from where they were, and still in memory
    failed: dict[str, str] = field(default_factory=dict)  # with the reason
    skipped: dict[str, str] = field(default_factory=dict)
    warnings: dict[str, list[str]] = field(default_factory=dict)  # what was guessed or left out
    forgotten: dict[str, int] = field(default_factory=dict)  # how many were forgotten earlier, and stay so

    def summary(self, listed: int | None = LISTED) -> str:
        """Return the counts, then at most `listed` lines for each sort of remark."""
        outcomes = ("new", "replaced", "unchanged", "failed", "skipped")
        files = ", ".join(f"{count:,} {name}" for name in outcomes if (count := len(getattr(self, name))))
        lines = [f"Added {self.added:,} and removed {self.removed:,}. Files: {files or 'none'}."]
        remarks = {
            "failed": list(self.failed.items()),
            "warning": [(source, text) for source, texts in self.warnings.items() for text in texts],
            "missing": [(source, MISSING.format(source=source)) for source in self.missing],
            "omitted": [(source, FORGOTTEN.format(count=count)) for source, count in self.forgotten.items()],
            "skipped": list(self.skipped.items()),
        }
        for sort, found in remarks.items():
            lines += [f"  {sort:<7}  {one_line(source, 300)}: {text}" for source, text in found[:listed]]
            if listed is not None and len(found) > listed:
                lines.append(f"  {sort:<7}  and {len(found) - listed:,} more")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.summary()
