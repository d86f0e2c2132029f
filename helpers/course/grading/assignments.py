"""The assignments and their checks, read without running anything."""

import ast
from dataclasses import dataclass
from pathlib import Path

from ...errors import InvalidInputError

NAMES = ("erasing", "correcting", "hybrid", "capstone")


@dataclass(frozen=True)
class Assignment:
    """A folder with a statement, a starter and checks. The student's answer is `my_agent/NAME.py`."""

    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def file(self) -> str:
        return f"{self.name}.py"

    def rules(self) -> dict[str, str]:
        """Return each check's name, and the rule that its docstring states."""
        tree = ast.parse((self.folder / "checks.py").read_text(encoding="utf-8"))
        checks = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name.startswith("test_")]
        return {check.name: ast.get_docstring(check) or check.name for check in checks}


def choose(folder: Path, names: list[str] | None) -> list[Assignment]:
    """Return the named assignments in the course's order, or all of them."""
    for name in names or []:
        if name not in NAMES:
            raise InvalidInputError(f"There is no assignment {name!r}. Choose from: {', '.join(NAMES)}.")
    return [Assignment(folder / name) for name in NAMES if not names or name in names]
