"""Whether time and memory grow linearly: each kind of input at a usual size, and at ten times that.

    python -m benchmarks.growth [INPUT ...]

The texts are random words, and the embedder does next to nothing, so the figures are the package's own cost.
Each case runs in a forked process, which Windows does not have.
"""

import json
import multiprocessing
import os
import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import openpyxl
import pypdf
from langchain_core.embeddings import Embeddings
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from helpers import MemoryManager, open_memory
from helpers.memory.knowledge import splitter
from helpers.transfer import export_memory, import_memory

RANDOM = random.Random(0)
WORDS = ["".join(RANDOM.choices("abcdefghijklmnopqrstuvwxyz", k=RANDOM.randint(2, 9))) for _ in range(5000)]


class Constant(Embeddings):
    def embed_query(self, text: str) -> list[float]:
        return [1.0] * 384

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.embed_query(text) for text in texts]


def words(count: int) -> str:
    return " ".join(RANDOM.choices(WORDS, k=count))


def rows(count: int) -> list[list[str]]:
    return [["title", "due", "price", "note"], *([words(3), "31/01/2026", f"{n}.5", words(20)] for n in range(count))]


def save_workbook(path: Path, count: int) -> None:
    book = openpyxl.Workbook()
    for row in rows(count):
        book.worksheets[0].append(row)
    book.save(path)


def save_pdf(path: Path, pages: int) -> None:
    def dictionary(**entries: object) -> DictionaryObject:
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer, font = pypdf.PdfWriter(), dictionary(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for _ in range(pages):
        page, stream = writer.add_blank_page(612, 792), DecodedStreamObject()
        stream.set_data(f"BT /F 10 Tf 12 TL 72 720 Td {''.join(f'({words(12)}) Tj T* ' for _ in range(40))}ET".encode())
        page.update(dictionary(Resources=dictionary(Font=dictionary(F=font)), Contents=stream))
    writer.write(path)


def save_folder(path: Path, files: int) -> None:
    path.mkdir()
    for number in range(files):
        (path / f"{number}.txt").write_text(words(200))


def text(make: Callable[[int], str]) -> Callable[[Path, int], object]:
    return lambda path, count: path.write_text(make(count), encoding="utf-8")


def ingest(memory: MemoryManager, path: Path) -> None:
    report = memory.ingest(path)
    assert report.added and not report.failed, report


def write_and_search(memory: MemoryManager, path: Path) -> None:
    id = memory.write_conversational_memory(path.read_text(encoding="utf-8"), "user", "thread")
    assert memory.search(WORDS[0], "conversation")[0].id == id


def ingest_and_forget(memory: MemoryManager, path: Path) -> None:
    ingest(memory, path)
    assert memory.files.forget(path.name)


def ingest_and_move(memory: MemoryManager, path: Path) -> None:
    ingest(memory, path)
    rows = export_memory(memory, export := path.with_name("export.jsonl"))
    with open_memory(path.with_name("other.db"), "ana", Constant()) as other:
        assert import_memory(other, export).added == rows


RECORDS = text(lambda n: "\n".join(json.dumps({"a": words(30)}) for _ in range(n)))
CHAT = text(lambda n: json.dumps([{"role": "user", "content": words(30)}] * n))
CASES: dict[str, tuple[int, str, Callable[[Path, int], object]]] = {
    "notes.md": (300, "sections", text(lambda n: "".join(f"## {words(2)}\n{words(90)}\n" for _ in range(n)))),
    "chinese.txt": (50_000, "characters", text(lambda n: "".join(chr(RANDOM.randint(19968, 24000)) for _ in range(n)))),
    "page.html": (300, "nested blocks", text(lambda n: "".join(f"<div><p>{words(90)}" for _ in range(n)))),
    "paper.pdf": (20, "pages", save_pdf),
    "table.csv": (500, "rows", text(lambda n: "\n".join(map(",".join, rows(n))))),
    "table.xlsx": (500, "rows", save_workbook),
    "records.jsonl": (500, "records", RECORDS),
    "chat.json": (500, "messages", CHAT),
    "folder": (100, "files", save_folder),
    "message": (20_000, "words", text(words)),
    "forgotten.json": (100, "messages", CHAT),
    "moved.jsonl": (500, "records", RECORDS),
}
WORK = {"message": write_and_search, "forgotten.json": ingest_and_forget, "moved.jsonl": ingest_and_move}  # else ingest


def measure(path: Path) -> tuple[float, float]:
    """Seconds of processor time, and the megabytes by which the process's peak memory grew."""
    with open_memory(f"{path}.db", "ana", Constant()) as memory:
        started, before = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        WORK.get(path.name, ingest)(memory, path)
        grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
        return time.process_time() - started, grown / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    splitter()  # imported once, before the forks
    print("| Input | Usual size | Seconds | At ten times | MB | At ten times |\n|---|---|---|---|---|---|")
    for name in sys.argv[1:] or CASES:
        usual, unit, save = CASES[name]
        results = []
        for count in (usual, 10 * usual):
            with tempfile.TemporaryDirectory() as folder:
                if not (writer := os.fork()):  # apart, or memory that it freed would hide what ingesting needs
                    save(Path(folder, name), count)
                    os._exit(0)
                os.waitpid(writer, 0)
                with multiprocessing.get_context("fork").Pool(1) as pool:
                    results.append(pool.apply(measure, [Path(folder, name)]))
        (seconds, megabytes), (more_seconds, more_megabytes) = results
        figures = f"{seconds:.2f} | {more_seconds:.2f} | {megabytes:.0f} | {more_megabytes:.0f}"
        print(f"| `{name}` | {usual:,} {unit} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
