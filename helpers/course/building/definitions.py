"""A module's source as a list of named definitions, so that two versions of it can be compared and combined."""

import ast
import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count

IMPORTS = (ast.Import, ast.ImportFrom)
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
CONSTANTS = (ast.Assign, ast.AnnAssign)


@dataclass(frozen=True)
class Definition:
    """A function, a constant, an import, a comment or another statement. A class is its header, and has members."""

    name: str  # such as `chunk`, `Agent.run_loop` or `MIN_SCORE`. What has no name is known by its first line.
    gap: str  # the blank lines above it
    text: str
    node: ast.stmt | None = None  # a comment has none
    members: tuple["Definition", ...] = ()

    @property
    def binds(self) -> set[str]:
        """The names by which other code can use it."""
        if isinstance(self.node, IMPORTS):
            return {(alias.asname or alias.name).partition(".")[0] for alias in self.node.names}
        name = self.name.rpartition(".")[2]
        return {name} if self.node and name.isidentifier() else set()


Definitions = tuple[Definition, ...]


@lru_cache(maxsize=128)  # each check of a piece reads every file
def split(source: str) -> Definitions:
    """Return a module's definitions. `join` makes the same source from them, less any blank lines at its end."""
    lines = [f"{line}\n" for line in source.split("\n")]
    return _split(ast.parse(source).body, lines, 0, len(lines), "")


def join(definitions: Definitions) -> str:
    """Return the source of these definitions."""
    return "".join(each.gap + each.text for each in walk(definitions))


def walk(definitions: Definitions) -> Iterator[Definition]:
    """Yield each definition, and after a class its members."""
    for each in definitions:
        yield each
        yield from walk(each.members)


def fingerprint(text: str) -> str:
    """Return a short code that changes whenever the text does."""
    return hashlib.sha256(text.rstrip().encode()).hexdigest()[:12]


def fingerprints(definitions: Definitions) -> dict[str, str]:
    """Return the fingerprint of each definition, by its name."""
    return {each.name: fingerprint(each.text) for each in walk(definitions)}


def combine(course: Definitions, student: Definitions, keep: Callable[[Definition], bool]) -> Definitions:
    """Return the course's definitions, with those of the student's that `keep` chooses.

    One that has a name of the course's takes its place. Any other follows what it follows in the student's file.
    """
    combined = list(course)
    place = 0
    for mine in student:
        names = [each.name for each in combined]
        if mine.name in names:
            place = names.index(mine.name)
            theirs = combined[place]
            if mine.members and theirs.members:
                members = combine(theirs.members, mine.members, keep)
                combined[place] = replace(mine if keep(mine) else theirs, members=members)
            elif keep(mine):
                combined[place] = mine
            place += 1
        elif any(map(keep, walk((mine,)))):
            combined.insert(place, mine)
            place += 1
    return tuple(combined)


def functions_in(source: str) -> dict[str, str]:
    """Return the source of each function and method in a module, by names such as `chunk` and `Agent.run_loop`."""
    return {each.name: each.text for each in walk(split(source)) if isinstance(each.node, FUNCTIONS)}


def with_function(source: str, name: str, function: str) -> str:
    """Return a module's source with one function replaced. Every other line is kept."""
    return "".join(each.gap + (function if each.name == name else each.text) for each in walk(split(source)))


def _split(nodes: list[ast.stmt], lines: list[str], start: int, stop: int, owner: str) -> Definitions:
    found: list[Definition] = []
    for node in nodes:
        first = max(start, _first_line(node))  # after a semicolon, the line has been taken already
        end = max(first, _end_of(node, lines))
        comments, gap = _comments(lines[start:first], owner)
        name = owner + _name_of(node)
        header_end = end
        members: Definitions = ()
        if isinstance(node, ast.ClassDef) and node.body[0].lineno > node.lineno:
            header_end = _first_line(node.body[0])
            members = _split(node.body, lines, header_end, end, f"{name}.")
        found += [*comments, Definition(name, gap, "".join(lines[first:header_end]), node, members)]
        start = end
    found += _comments(lines[start:stop], owner)[0]
    return _numbered(found)


def _first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", ())]) - 1


def _end_of(node: ast.stmt, lines: list[str]) -> int:
    """The syntax tree has no comments, so take in those that are indented under the statement, such as `# <<<`."""
    end = node.end_lineno or node.lineno
    for number, line in zip(count(end + 1), lines[end:]):
        indent = len(line) - len(line.lstrip())
        if line.lstrip().startswith("#") and indent > node.col_offset:
            end = number
        elif line.strip():
            break
    return end


def _comments(lines: list[str], owner: str) -> tuple[list[Definition], str]:
    """Return the comments among the lines between two statements, and the blank lines after the last comment."""
    comments = []
    gap = ""
    for line in lines:
        if line.strip():
            comments.append(Definition(owner + line.strip(), gap, line))
            gap = ""
        else:
            gap += line
    return comments, gap


def _name_of(node: ast.stmt) -> str:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return node.name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
        case ast.Expr(value=ast.Constant(value=str())):
            return "__doc__"
    return ast.unparse(node).partition("\n")[0]


def _numbered(definitions: list[Definition]) -> Definitions:
    """Give a name that is used again a number, as in `MIN_SCORE (2)`."""
    seen: Counter[str] = Counter()
    numbered = []
    for each in definitions:
        seen[each.name] += 1
        numbered.append(each if seen[each.name] == 1 else replace(each, name=f"{each.name} ({seen[each.name]})"))
    return tuple(numbered)
