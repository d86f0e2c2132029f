"""The pieces that a student writes: the functions of the solution that have a region between `>>>` and `<<<`."""

import re
from dataclasses import dataclass

from ...errors import InvalidInputError
from ...paths import ROOT
from .definitions import functions_in

SOLUTION = ROOT / "lessons" / "solutions" / "my_agent"
STAGES = ROOT / "lessons" / "stages"
FILES = {
    "00": "first_agent.py",
    "01": "connection.py",
    "02": "tables.py",
    "03": "stores.py",
    "04": "memory.py",
    "05": "toolbox.py",
    "06": "context.py",
    "07": "agent.py",
    "08": "tasks.py",
    "09": "facts.py",
    "10": "engine.py",
    "11": "reflection.py",
    "12": "measuring.py",
    "13": "app.py",
}
# The lesson with which each file with no piece arrives. Any other comes with the first file that imports it.
GIVEN_FILES = {"__init__.py": "00", "local_store.py": "03", "__main__.py": "07"}
REGION = re.compile(r"(?P<task>(?:^(?P<indent> +)# >>> .*\n)+)(?P<lines>(?:.*\n)*?) +# <<<\n", re.MULTILINE)


@dataclass(frozen=True)
class Piece:
    """A function such as `chunk`, or a method such as `Agent.run_loop`, with its source in the solution."""

    name: str
    lesson: str
    source: str

    @property
    def file(self) -> str:
        return FILES[self.lesson]

    def frame(self) -> str:
        """Return the notebook cell in which the student writes this piece."""
        gaps = REGION.sub(lambda gap: f"{_task(gap)}{gap['indent']}raise NotImplementedError\n", self.source)
        return self._cell(gaps)

    def answer(self) -> str:
        """Return that cell with the solution filled in."""
        return self._cell(without_marks(self.source))

    def _cell(self, source: str) -> str:
        owner = self.name.rpartition(".")[0]
        header = f"class {owner}:  # one of its methods\n" if owner else ""
        return f"%%build {self.name}\n{header}{source.rstrip()}"


def pieces_of(lesson: str) -> dict[str, Piece]:
    """Return a lesson's pieces by name, in the order of its file."""
    if lesson not in FILES:
        return {}
    functions = functions_in((SOLUTION / FILES[lesson]).read_text(encoding="utf-8"))
    return {name: Piece(name, lesson, source) for name, source in functions.items() if REGION.search(source)}


def find_piece(name: str) -> Piece:
    """Return the piece with this name, or raise an error that lists the right names."""
    pieces = {name: piece for lesson in FILES for name, piece in pieces_of(lesson).items()}
    if name not in pieces:
        raise InvalidInputError(f"my_agent has no piece called {name!r}. After %%build, give one of {list(pieces)}.")
    return pieces[name]


def without_marks(source: str) -> str:
    """Return source with its regions as ordinary lines, and their tasks as ordinary comments."""
    return REGION.sub(lambda region: _task(region) + region["lines"], source)


def _task(region: re.Match[str]) -> str:
    return region["task"].replace("# >>> ", "# ")
