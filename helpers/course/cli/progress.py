"""How far the student has come."""

from ..building.pieces import pieces_of
from ..exercises.catalogue import exercises_of, lessons_with_exercises
from ..exercises.progress import solved
from .notebooks import lesson_paths


def progress() -> None:
    """Show which exercises you have solved, and which comes next."""
    waiting = []
    listed: set[str] = set()
    passed = solved()
    for path in lesson_paths():
        lesson = path.name[:2]
        if lesson not in lessons_with_exercises():
            continue
        done = {name: name in passed for name in [*pieces_of(lesson), *exercises_of(lesson)]}
        boxes = "  ".join(f"[{'x' if is_done else ' '}] {name}" for name, is_done in done.items())
        print(f"{path.stem.replace('_', ' '):<36} {boxes}")
        waiting += [f"{name}, in lessons/{path.name}" for name in done if name not in passed]
        listed.update(done)
    if earlier := sorted(passed - listed):
        print(f"\nYou also solved these, in an earlier version of the course: {', '.join(earlier)}")
    total = len(listed)
    print(f"\n{total - len(waiting)} of {total} exercises solved." + (f" Next: {waiting[0]}" if waiting else ""))
