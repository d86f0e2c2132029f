"""The frozen samples of the releases: where they are, how to open one, and all that the public API reads from it."""

import dataclasses
import json
from datetime import UTC, datetime
from pathlib import Path

from helpers import open_memory, start_up
from helpers.engine import MemoryEngine
from helpers.stamps import PinnedStamps
from tests.release.scripted import HashedWords, Scripted

FOLDER = Path(__file__).with_name("samples")  # with a folder for each released format
VERSIONS = (1, 2)
HANDBOOK_SCOPE = "lab"  # a shared scope, since format 2
USERS = ("ana", "ben")
READ_AT = datetime(2026, 9, 3, tzinfo=UTC)  # after the last turn, and before anything expires
KINDS = (
    "conversation",
    "knowledge_base",
    "workflows",
    "tools",
    "entities",
    "summaries",
    "tool_log",
    "facts",
    "episodes",
)

# The ingested file and chat.
HANDBOOK = "# Cold room\n\nThe limit is three hours.\n\n# Saws\n\nBlades are kept in cabinet 88-B.\n"
OLD_CHAT = [
    {"role": "user", "content": "My first bicycle was a Brompton.", "timestamp": "2024-05-01T10:00:00"},
    {"role": "assistant", "content": "Those fold well.", "timestamp": "2024-05-01T10:01:00"},
]


def open_sample(path, user):
    return open_memory(path, user, HashedWords(), stamps=PinnedStamps(f"reading {user}", READ_AT))


def pick(records, *names):
    return [{name: getattr(record, name) for name in names} for record in records]


def as_json(value):
    return dataclasses.asdict(value) if dataclasses.is_dataclass(value) else value.isoformat()


def read_everything(memory):
    """Every record, and what is worked out from the records, as plain JSON values."""
    engine = MemoryEngine(memory, Scripted())
    threads = sorted({message.thread_id for message in memory.conversation.all()})
    everything = {kind: {record.id: record for record in getattr(memory, kind).all()} for kind in KINDS}
    everything |= {
        "order": {thread: [each.id for each in memory.conversation.all(thread)] for thread in threads},
        "unsummarised": {thread: [each.id for each in memory.conversation.recent(thread)] for thread in threads},
        "expanded": {id: [each.id for each in memory.expand_summary(id)] for id in everything["summaries"]},
        "histories": {id: memory.facts.history(id) for id in everything["facts"]},
        "tasks": {task.id: task for task in memory.tasks.all()},
        "checkpoints": pick(memory.checkpoints.all(), "id", "thread_id", "query", "status", "question"),
        "unfinished": pick(start_up(memory).unfinished, "id"),
        "jobs": pick(memory.jobs.all(), "id", "kind", "payload", "thread_id", "status", "attempts"),
        "instructions": pick(memory.instructions.history(), "version", "text", "created_at"),
        "files": {file.source: pick([file], "path", "threads")[0] for file in memory.files.all()},
        "trash": {each.id: each for each in memory.trash.all()},
        "notes": {note.id: note for note in engine.list_memories(replaced=True)},
        "current_notes": {thread: [note.id for note in engine.get_memory(thread)] for thread in threads},
    }
    return json.loads(json.dumps(everything, default=as_json))
