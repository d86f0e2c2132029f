"""Writing all of a user's memory to one file."""

import base64
import os
from collections.abc import Iterator
from pathlib import Path

from ..errors import InvalidInputError
from ..memory.manager import MemoryManager
from ..stores.manager import StoreManager
from .archive import Line, write_archive
from .rows import table_rows
from .stamp import stamp_of


def export_memory(memory: MemoryManager, path: str | os.PathLike[str], *, overwrite: bool = False) -> int:
    """Write this user's memory to a .jsonl file, or a compressed .jsonl.gz. Returns the number of rows."""
    path = Path(path).expanduser()
    if not path.name.lower().endswith((".jsonl", ".jsonl.gz")):
        raise InvalidInputError(f"An export's name ends in .jsonl or .jsonl.gz, and {path} does not. Choose another.")
    if path.exists() and not overwrite:
        raise InvalidInputError(f"{path} exists. Choose another name, or allow overwrite.")
    stamp = stamp_of(memory.stores.database)
    header = {"user_id": memory.user_id, "exported_at": memory.stamps.now()}
    return write_archive(path, header | {key: stamp[key] for key in ("embedder", "probe")}, _lines(memory.stores))


def _lines(stores: StoreManager) -> Iterator[Line]:
    """Tables come first. Writers store a vector before the row that points to it, so none of those is missed."""
    for name, values in table_rows(stores):
        yield {"table": name, "row": values}
    for name, store in stores.get_all_vector_stores().items():
        for row in store.rows():
            vector = base64.b64encode(row.vector.astype("<f4").tobytes()).decode()
            about = {"id": row.id, "text": row.text, "metadata": row.metadata, "embed_as": row.embed_as}
            yield {"store": name, "row": {**about, "vector": vector}}
