"""Checks, hints and solutions for lesson 08. Try the exercises before you read on."""

from collections.abc import Callable
from contextlib import suppress
from itertools import count
from random import Random
from typing import Any

from helpers.course.building import scratch_stores, solution
from helpers.course.exercises import Case, Exercise

tasks = solution("tasks")

GOAL = "Book the trip."
TRAIN, FULL, FREE = "The train is booked.", "The hotel is full.", "The hotel has a room."


def working_on(goal: str | None, notes: list[str]) -> Any:
    """Return a `Tasks` on empty stores, with this task open. With None for a goal, no task is open."""
    working = tasks.Tasks(solution("memory").MemoryManager(scratch_stores(), None, ""))
    if goal:
        task_id = working.records.add(goal, part="goal")
        for note in notes:
            working.records.add(note, task=task_id)
    return working


def some_notes(random: Random) -> tuple[str, list[str]]:
    return f"Task {random.randint(0, 99)}.", random.choices([TRAIN, FULL, FREE], k=random.randint(1, 5))


# add_note


def noting(answer: Callable, goal: str | None, sent: list[str]) -> list[str]:
    """Return the open task's notes, after each text has been sent to the tool."""
    working = working_on(goal, [])
    for text in sent:
        answer(working, text)
    return [note.text for note in working.notes(working.open_task())] if goal else []


def note_every_call(self: Any, text: str) -> None:
    self.records.add(text, task=self.require_task().id)


def note_only_new_texts(self: Any, text: str) -> None:
    if text not in [note.text for note in self.notes(self.require_task())]:
        note_every_call(self, text)


# standing


def showing(answer: Callable, note_tokens: list[int]) -> list[str]:
    """Return the notes that are shown, without the dots that make each one as long as `note_tokens` says."""
    notes = [f"note {number}".ljust(4 * size, ".") for number, size in enumerate(note_tokens, 1)]
    _, _, _, *bullets = answer(working_on(GOAL, notes)).splitlines()
    return [bullet.removeprefix("- ").rstrip(".") for bullet in bullets]


def standing_with(choose: Callable[[list[str]], list[str]]) -> Callable:
    def standing(self: Any) -> str:
        notes = [note.text for note in self.notes(self.open_task())]
        return tasks.section("Working memory", "The task.", [GOAL, *choose(notes)])

    return standing


def each_that_fits(notes: list[str]) -> list[str]:
    chosen: list[str] = []
    for note in notes:
        if sum(map(tasks.count_tokens, [*chosen, note])) <= tasks.NOTE_TOKENS:
            chosen.append(note)
    return chosen


def longest_ending_that_fits(notes: list[str]) -> list[str]:
    endings = [notes[start:] for start in range(len(notes) + 1)]
    return next(ending for ending in endings if sum(map(tasks.count_tokens, ending)) <= tasks.NOTE_TOKENS)


# greeting


def greeted(answer: Callable, goal: str | None, notes: list[str]) -> str:
    return answer(working_on(goal, notes))


def greet_with_the_first_note(self: Any) -> str:
    task = self.open_task()
    return f"Open task: {task.text}\nLast note: {self.notes(task)[0].text}" if task else ""


# finish_task


class PowerCutError(Exception):
    """The process died just before a write."""


def finishing(answer: Callable, notes: list[str], dies_at_write: int | None) -> dict[str, list[str]]:
    """Finish a task in a process that may die. If the task is still open afterwards, finish it again."""
    working = working_on(GOAL, notes)
    writes = count(1)

    def fragile(write: Callable) -> Callable:
        def write_or_die(*arguments: Any, **options: Any) -> Any:
            if next(writes) == dies_at_write:
                raise PowerCutError
            return write(*arguments, **options)

        return write_or_die

    working.memory.write_personal = fragile(working.memory.write_personal)
    working.records.delete = fragile(working.records.delete)
    with suppress(PowerCutError):
        answer(working, "Booked.")
    if dies_at_write and working.open_task():
        answer(working, "Booked.")
    episodes = working.memory.stores.search("personal", "task")
    return {"episodes": [hit.text for hit in episodes], "left": [record.text for record in working.records.all()]}


def finish_in_order(*order: str) -> Callable:
    def finish_task(self: Any, outcome: str) -> None:
        task = self.require_task()
        records = {"episode": [], "notes": self.notes(task), "task": [task]}
        for part in order:
            if part == "episode":
                self.memory.write_personal(f'The task "{task.text}" ended: {outcome}')
            for record in records[part]:
                self.records.delete(record)

    return finish_task


FINISHED = {"episodes": [f'The task "{GOAL}" ended: Booked.'], "left": []}

PIECES = [
    Exercise(
        solution=tasks.Tasks.add_note,
        observe=noting,
        wrong=[note_every_call, note_only_new_texts],
        hint="self.require_task() returns the task or raises. Compare the text with the last of self.notes(task) "
        "only, if there is one. Store it with self.records.add(text, task=task.id).",
        generate=some_notes,
        cases=[
            Case(GOAL, [TRAIN, FULL], expect=[TRAIN, FULL], why="two notes, in their order"),
            Case(GOAL, [TRAIN, TRAIN], expect=[TRAIN], why="the same call is sent twice"),
            Case(GOAL, [FREE, FULL, FREE], expect=[FREE, FULL, FREE], why="the room is free again, which is news"),
            Case(None, [TRAIN], expect=LookupError, why="no task is open"),
        ],
    ),
    Exercise(
        solution=tasks.Tasks.standing,
        observe=showing,
        wrong=[standing_with(each_that_fits), standing_with(lambda notes: each_that_fits(notes[::-1])[::-1])],
        also_right=[standing_with(longest_ending_that_fits)],
        hint="Start with the .text of every record in self.notes(task). While their count_tokens add up to more than "
        "NOTE_TOKENS, drop the oldest.",
        generate=lambda random: ([random.randint(2, 50) for _ in range(random.randint(0, 5))],),
        cases=[
            Case([30, 30, 30], expect=["note 2", "note 3"], why="two of the three fit in 80 tokens"),
            Case([40, 40], expect=["note 1", "note 2"], why="they fill the budget exactly"),
            Case([5, 70, 20], expect=["note 3"], why="note 1 would fit, but note 2 may have corrected it"),
            Case([], expect=[], why="a new task has no notes"),
        ],
    ),
    Exercise(
        solution=tasks.Tasks.greeting,
        observe=greeted,
        wrong=[greet_with_the_first_note],
        hint='With no self.open_task(), return "". Otherwise make a list with the first line, append the second if '
        'self.notes(task) is not empty, and join them with "\\n".',
        generate=some_notes,
        cases=[
            Case(GOAL, [TRAIN, FULL], expect=f"Open task: {GOAL}\nLast note: {FULL}", why="a task with notes"),
            Case(GOAL, [], expect=f"Open task: {GOAL}", why="a task that has only just started"),
            Case(None, [], expect="", why="with no task, there is nothing to say"),
        ],
    ),
    Exercise(
        solution=tasks.Tasks.finish_task,
        observe=finishing,
        wrong=[finish_in_order("episode", "task", "notes"), finish_in_order("notes", "task", "episode")],
        also_right=[finish_in_order("notes", "episode", "task")],
        hint="A second call is possible only while the task is open, so delete the task's own record last. Writing "
        "the same episode twice stores it once.",
        cases=[
            Case([TRAIN, FULL], None, expect=FINISHED, why="nothing goes wrong"),
            *(Case([TRAIN, FULL], n, expect=FINISHED, why=f"the process dies before write {n}") for n in (1, 2, 3, 4)),
        ],
    ),
]

# hand_over

ROOM = 30  # tokens
WHAT_ANA_NEEDS = {
    "Which hotel should I book?": "Ribeira",
    "What is my train's booking code?": "K7Q2",
    "How much may I still spend?": "240",
    "By when must I book the room?": "Thursday",
}
OUT_OF_DATE = ["Wednesday"]
FITS = f"Does it fit in {ROOM} tokens?"
IS_CURRENT = "Is all of it still true?"


def hand_over() -> str:
    return "Train booked, code K7Q2. 240 euros left. Next: book Hotel Ribeira by Thursday."


def hand_over_of_the_last_notes() -> str:
    return "They will hold the room until Thursday instead. Ana has gone to lunch."


def hand_over_with_the_old_day() -> str:
    return "Train K7Q2. 240 euros left. Hotel Ribeira holds a room until Wednesday, or Thursday."


def hand_over_of_everything() -> str:
    return f"{hand_over()} The train cost 60 of the 300 euros. Hotel Douro is full, so do not ask there again."


def hand_over_in_fields() -> str:
    return "todo: ribeira (90), held until thursday; douro full; train: k7q2; left: 240"


def next_day(answer: Callable, question: str) -> str:
    """Return "yes" if the note passes one of the next day's questions, and otherwise why it does not."""
    note = answer()
    if not isinstance(note, str) or not note.strip():
        raise TypeError("Return the note as a string with some words in it.")
    is_mentioned = solution("memory").is_mentioned
    if question == FITS:
        return "yes" if tasks.count_tokens(note) <= ROOM else f"no, it has {tasks.count_tokens(note)} tokens"
    if question == IS_CURRENT:
        return next((f"no, {word} was corrected" for word in OUT_OF_DATE if is_mentioned(word, note)), "yes")
    return "yes" if is_mentioned(WHAT_ANA_NEEDS[question], note) else "the note does not say"


EXERCISES = [
    Exercise(
        solution=hand_over,
        observe=next_day,
        wrong=[hand_over_of_the_last_notes, hand_over_with_the_old_day, hand_over_of_everything],
        also_right=[hand_over_in_fields],
        hint="Keep the next step, its deadline, and the values that would be hard to find again. Leave out how they "
        "were found, and whatever a later note corrected.",
        cases=[
            Case(FITS, expect="yes", why="the note must be short"),
            Case(IS_CURRENT, expect="yes", why="an old value would mislead the model"),
            *(Case(question, expect="yes", why="the note answers this") for question in WHAT_ANA_NEEDS),
        ],
    ),
]
