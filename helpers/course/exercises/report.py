"""The verdict on an answer, as HTML and as text. Text takes the theme's own colour, so it suits light and dark."""

import inspect
import re
from html import escape
from pprint import pformat
from typing import Any

from ...views import printable
from .checking import Exercise, Outcome

GREEN = "#2e9e4f"
RED = "#e5534b"
BLUE = "#4c8bd9"
COLUMNS = ("", "Input", "Expected", "Actual")
LONGEST_VALUE = 600
CELL = "text-align:left;vertical-align:top;padding:4px 10px"
CODE = "font-family:monospace;white-space:pre-wrap;overflow-wrap:anywhere"


class Report:
    """Shows a student which cases passed, and why the others did not."""

    def __init__(self, exercise: Exercise, outcomes: list[Outcome]) -> None:
        self._exercise = exercise
        self._outcomes = outcomes
        self._failures = [outcome for outcome in outcomes if not outcome.passed]
        self._started = not all(isinstance(outcome.error, NotImplementedError) for outcome in outcomes)

    @property
    def passed(self) -> bool:
        return not self._failures

    def _repr_html_(self) -> str:
        colour = GREEN if self.passed else RED if self._started else BLUE
        head = "".join(f'<th style="{CELL}">{name}</th>' for name in COLUMNS)
        rows = "\n".join(self._row(outcome) for outcome in self._shown())
        table = f'<table style="margin:6px 0;table-layout:auto"><thead><tr>{head}</tr></thead>\n{rows}</table>'
        return (
            f'<div class="mathjax_ignore" style="border-left:5px solid {colour};padding:4px 12px">'
            f"<b>{escape(self._headline())}</b>{table}{escape(self._advice())}</div>"
        )

    def __repr__(self) -> str:
        lines = [self._headline()]
        for outcome in self._shown():
            verdict, *values = self._cells(outcome)
            lines += [verdict, *(f"  {name}: {value}" for name, value in zip(COLUMNS[1:], values, strict=True))]
        return printable("\n".join([*lines, self._advice()]).strip())

    def _shown(self) -> list[Outcome]:
        """One case is enough to start from. After that come the fixed ones, and the shortest random one that failed."""
        if not self._started:
            return self._outcomes[:1]
        fixed = [outcome for outcome in self._outcomes if not outcome.case.generated]
        failed = [outcome for outcome in self._failures if outcome.case.generated]
        return fixed + sorted(failed, key=lambda outcome: len(self._cells(outcome)[1]))[:1]

    def _headline(self) -> str:
        name = self._exercise.name
        total = len(self._outcomes)
        if not self._started:
            return f"{name} is not written yet. Here is the first of its {total} checks."
        return f"{name} passes {'all' if self.passed else f'{total - len(self._failures)} of'} {total} checks."

    def _advice(self) -> str:
        name = self._exercise.name
        if not self.passed:
            return f"Stuck? Run {name}.hint() in a new cell. The lesson carries on either way."
        generated = sum(outcome.case.generated for outcome in self._outcomes)
        return f"The other {generated} checks used random inputs." if generated else ""

    def _row(self, outcome: Outcome) -> str:
        verdict, *values = self._cells(outcome)
        cells = "".join(f'<td style="{CELL};{CODE}">{escape(value)}</td>' for value in values)
        return f'<tr><td style="{CELL}">{escape(verdict)}</td>{cells}</tr>'

    def _cells(self, outcome: Outcome) -> tuple[str, str, str, str]:
        case = outcome.case
        mark = "✓" if outcome.passed else "✗" if self._started else "○"
        names = _parameters(self._exercise)
        given = "\n".join(f"{name} = {_value(value)}" for name, value in zip(names, case.arguments, strict=False))
        expected = f"raises {case.expect.__name__}" if case.expects_error else _value(case.expect)
        return f"{mark} {case.why}".strip(), given, expected, _actual(outcome) if self._started else "nothing yet"


def _parameters(exercise: Exercise) -> list[str]:
    if exercise.observe:
        return list(inspect.signature(exercise.observe).parameters)[1:]
    return list(inspect.signature(exercise.solution).parameters)


def _actual(outcome: Outcome) -> str:
    if outcome.error is None:
        return _value(outcome.actual)
    where = f"\nat: {outcome.line}" if outcome.line else ""
    return _cut(f"raises {type(outcome.error).__name__}: {outcome.error}") + where


def _value(value: Any) -> str:
    if inspect.isfunction(value):
        return f"{value.__name__}{inspect.signature(value)}"
    text = repr(value) if isinstance(value, str) else pformat(value, width=72, sort_dicts=False, compact=True)
    return _cut(re.sub(r" at 0x[0-9a-fA-F]+>", ">", text))  # an address would differ at each run


def _cut(text: str) -> str:
    return text if len(text) <= LONGEST_VALUE else text[:LONGEST_VALUE] + "…"
