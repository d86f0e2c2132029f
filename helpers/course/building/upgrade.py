"""Bringing a student's folder up to date when the solution has changed, and keeping all that they wrote.

Each function, method, constant and import is compared with the record of what the course gave. One that the student
has not touched follows the solution, and one that is missing comes from it. Any other stays as it is.
"""

import ast
import re
from contextlib import suppress

from ...errors import InvalidInputError
from .definitions import (
    IMPORTS,
    Definition,
    Definitions,
    combine,
    fingerprint,
    fingerprints,
    functions_in,
    join,
    split,
    walk,
)
from .folder import Record, add_file, folder_path, imports_of, keep_copy, read, solution_source, write
from .pieces import REGION, SOLUTION, find_piece
from .trial import checks_of, try_piece


def upgrade_folder() -> list[str]:
    """Update each of the student's files that the solution also has, and return what to tell the student."""
    student = _readable_files()
    course = {name: split(solution_source(name)) for name in student if (SOLUTION / name).exists()}
    kept = _what_to_keep(student, course, Record.load())
    notes = []
    for name in course:
        notes += _upgrade(name, student[name], course[name], kept[name])
    return notes


def _readable_files() -> dict[str, Definitions]:
    files = {}
    for path in sorted(folder_path().glob("*.py")):
        with suppress(InvalidInputError):  # the lesson that needs this file reports it, and it is updated afterwards
            files[path.name] = split(read(path.name))
    return files


def _what_to_keep(student: dict[str, Definitions], course: dict[str, Definitions], record: Record) -> dict[str, set]:
    """Return, by file, the names of what the student wrote, and of what that uses and the course no longer has."""
    kept: dict[str, set[str]] = {file: set() for file in student}
    used: set[str] = set()
    dropped = []
    for file, definitions in student.items():
        given = record.given.get(file, {}) if file in course else {}
        latest = fingerprints(course.get(file, ()))
        provided = {name for each in course.get(file, ()) for name in each.binds}
        for each in walk(definitions):
            if fingerprint(each.text) not in (given.get(each.name), latest.get(each.name)):
                kept[file].add(each.name)
                used |= _words(each)
            elif each.name not in latest:
                dropped.append((file, each, each.binds - provided if each in definitions else each.binds))

    while needed := [(file, each) for file, each, names in dropped if names & used and each.name not in kept[file]]:
        for file, each in needed:
            kept[file].add(each.name)
            used |= _words(each)
    return kept


def _words(definition: Definition) -> set[str]:
    return {word for each in walk((definition,)) for word in re.findall(r"\w+", each.text)}


def _upgrade(file: str, student: Definitions, course: Definitions, kept: set[str]) -> list[str]:
    given = Record.load().given.get(file, {})
    latest = fingerprints(course)
    missing = {each.name for each in walk(course) if _is_code(each)} - fingerprints(student).keys()
    if given == latest and not missing:
        return []

    source = join(combine(course, student, lambda each: each.name in kept))
    try:
        ast.parse(source)
    except SyntaxError:
        return [
            f"The course's {file} has changed, and cannot be combined with yours, which is kept. Indent "
            f"my_agent/{file} by four spaces, or move it away to get the solution's."
        ]
    notes = []
    for imported in imports_of(join(course)):
        add_file(imported)
    if source != join(student):
        copy = f" Your own code is kept, and the earlier file is in {keep_copy(file)}." if kept else ""
        write(file, source)
        notes.append(f"my_agent/{file} was brought up to date with the course.{copy}")

    for each in walk(course):
        if each.name not in kept or given.get(each.name) == latest[each.name]:
            continue
        if not REGION.search(each.text):
            notes.append(_both_changed(file, each))
        elif not _still_passes(each.name, source):
            notes.append(_both_changed(file, each))
            latest[each.name] = given.get(each.name, "")  # so that the note is repeated until the piece passes
    for each in walk(student):
        if _is_code(each) and each.name not in latest and given.get(each.name) not in (None, fingerprint(each.text)):
            notes.append(f"The course no longer uses {each.name}. Yours stays in my_agent/{file}.")
    record = Record.load()
    record.given[file] = latest
    record.save()
    return notes


def _still_passes(name: str, source: str) -> bool:
    """Say whether the student's version of a piece passes today's checks. Its task may only have been reworded."""
    piece = find_piece(name)
    outcomes = try_piece(piece, checks_of(piece.lesson)[name], functions_in(source)[name])
    return all(outcome.passed for outcome in outcomes)


def _is_code(definition: Definition) -> bool:
    """A student may reword an import, or delete a comment or a docstring, and nothing is then missing."""
    return bool(definition.binds - {"__doc__"}) and not isinstance(definition.node, IMPORTS)


def _both_changed(file: str, definition: Definition) -> str:
    again = "Solve its cell again, or delete" if REGION.search(definition.text) else "Delete"
    return (
        f"The course has a new {definition.name}, and my_agent/{file} keeps yours. "
        f"{again} yours from the file and run this again to get the course's."
    )
