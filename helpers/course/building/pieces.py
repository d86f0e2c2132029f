"""The pieces that a student writes: the functions of the solution that have a region between `>>>` and `<<<`."""

import ast
import re
from dataclasses import dataclass

from ...errors import InvalidInputError
from ...paths import ROOT

SOLUTION = ROOT / "lessons" / "solutions" / "my_agent"
FILES = {
    "01": "connection.py",
    "02": "tables.py",
    "03": "stores.py",
    "04": "memory.py",
    "05": "toolbox.py",
    "06": "context.py",
    "07": "agent.py",
}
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


def functions_in(source: str) -> dict[str, str]:
    """Return the source of each function and method in a module, by names such as `chunk` and `Agent.run_loop`."""
    lines = source.split("\n")
    return {name: "\n".join(lines[span]) + "\n" for name, span in _spans(source).items()}


def with_function(source: str, name: str, function: str) -> str:
    """Return a module's source with one function replaced. Every other line is kept."""
    lines = source.split("\n")
    lines[_spans(source)[name]] = function.rstrip().split("\n")
    return "\n".join(lines)


def without_marks(source: str) -> str:
    """Return source with its regions as ordinary lines, and their tasks as ordinary comments."""
    return REGION.sub(lambda region: _task(region) + region["lines"], source)


def _task(region: re.Match[str]) -> str:
    return region["task"].replace("# >>> ", "# ")


def _spans(source: str) -> dict[str, slice]:
    lines = source.split("\n")
    spans = {}
    for top in ast.parse(source).body:
        owner, nodes = (f"{top.name}.", top.body) if isinstance(top, ast.ClassDef) else ("", [top])
        for node in nodes:
            if isinstance(node, ast.FunctionDef):
                start = (node.decorator_list[0].lineno if node.decorator_list else node.lineno) - 1
                end = node.end_lineno or node.lineno
                if lines[end : end + 1] and lines[end].strip() == "# <<<":  # a comment is no part of the syntax tree
                    end += 1
                spans[owner + node.name] = slice(start, end)
    return spans
