"""Writes a used `my_agent/` and its progress as JSON. Run it with a release on PYTHONPATH, and never edit the result.

python make_sample.py samples/VERSION.json
"""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from IPython.core.interactiveshell import InteractiveShell

from helpers.course.building import student_folder
from helpers.course.building.magic import build
from helpers.course.building.pieces import find_piece

SOLVED = {  # each piece, and a change that makes the answer the student's own
    "fetch_rows": ("result", "my_result"),
    "StoreManager.add": ("self.vectors[kind].add_texts(", "self.vectors.get(kind).add_texts("),
    "chunk": ("chunks:", "chunks :"),
    "offload": ("page", "my_page"),
    "Agent.remember": ("turn = [", "turn  = ["),
}
BY_HAND = {
    "context.py": ("    end = offset + size\n", "    end = offset + size  # añadido a mano\n"),
    "memory.py": ("MIN_SCORE = 0.25", "MIN_SCORE = 0.3"),
    "toolbox.py": ("    def retrieve(", "    def count(self):\n        return len(self.tools)\n\n    def retrieve("),
}


def main(sample):
    with TemporaryDirectory() as place:
        os.environ["MEMORY_PROGRESS"] = f"{place}/.progress"
        shell = InteractiveShell.instance()
        shell.register_magic_function(build, "cell", "build")
        folder = student_folder()
        cells = {name: find_piece(name).answer().replace(*change) for name, change in SOLVED.items()}
        for cell in cells.values():
            shell.run_cell(cell).raise_error()
        shell.run_cell(
            "from helpers.course.exercises import exercise\n@exercise('00')\n"
            "def tokens_sent(sizes): return sum(sum(sizes[: n + 1]) for n in range(len(sizes)))"
        ).raise_error()
        for name, change in BY_HAND.items():
            (folder / name).write_text((folder / name).read_text("utf-8").replace(*change), "utf-8")
        (folder / "notes.py").write_text("from .context import LABEL\n\nMY_LABEL = 2 * LABEL\n", "utf-8")

        paths = sorted(path for path in Path(place).glob("*/*") if path.is_file())
        files = {path.relative_to(place).as_posix(): path.read_text("utf-8") for path in paths}
    Path(sample).write_text(json.dumps({"cells": cells, "files": files}, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
