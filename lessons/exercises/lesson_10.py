"""Checks, hints and solutions for lesson 10. Try the exercises before you read on."""

from random import Random

from helpers.course.exercises import Case, Exercise


def next_current(current: list[str], useful: list[str], capacity: int) -> list[str]:
    staying = [title for title in current if title in useful]
    entering = [title for title in useful if title not in current]
    return (staying + entering)[-capacity:]


def next_current_where_nothing_leaves(current: list[str], useful: list[str], capacity: int) -> list[str]:
    return (current + [title for title in useful if title not in current])[-capacity:]


def next_current_in_the_models_order(current: list[str], useful: list[str], capacity: int) -> list[str]:
    return useful[-capacity:]


def next_current_dropping_the_newest(current: list[str], useful: list[str], capacity: int) -> list[str]:
    return next_current(current, useful, len(useful))[:capacity]


def next_current_by_sorting(current: list[str], useful: list[str], capacity: int) -> list[str]:
    return sorted(useful, key=(current + useful).index)[-capacity:]


def some_round(rng: Random) -> tuple[list[str], list[str], int]:
    titles = ["Allergy", "Bicycle", "Freezer", "Office", "Teaching", "Thesis"]
    capacity = rng.randint(1, 4)
    return rng.sample(titles, rng.randint(1, capacity)), rng.sample(titles, rng.randint(1, 5)), capacity


def own_results(ranked: list[tuple[str, str]], user: str, k: int) -> list[str]:
    return [text for owner, text in ranked if owner == user][:k]


def own_results_cut_too_early(ranked: list[tuple[str, str]], user: str, k: int) -> list[str]:
    return [text for owner, text in ranked[:k] if owner == user]


def own_results_of_similar_names(ranked: list[tuple[str, str]], user: str, k: int) -> list[str]:
    return [text for owner, text in ranked if user in owner][:k]


def own_results_in_alphabetical_order(ranked: list[tuple[str, str]], user: str, k: int) -> list[str]:
    return own_results(sorted(ranked), user, k)


def own_results_one_at_a_time(ranked: list[tuple[str, str]], user: str, k: int) -> list[str]:
    texts: list[str] = []
    for owner, text in ranked:
        if owner == user and len(texts) < k:
            texts.append(text)
    return texts


def some_ranking(rng: Random) -> tuple[list[tuple[str, str]], str, int]:
    users = ["ana", "anand", "ben"]
    texts = rng.sample(["teal", "red", "blue", "peanuts", "Tuesdays", "tea", "Porto", "chess"], rng.randint(4, 8))
    return [(rng.choice(users), text) for text in texts], rng.choice(users), rng.randint(1, 3)


def changes(indexed: dict[str, str], files: dict[str, str]) -> tuple[list[str], list[str]]:
    embed = [name for name, text in files.items() if indexed.get(name) != text]
    drop = [name for name in indexed if name not in files]
    return sorted(embed), sorted(drop)


def changes_by_name_alone(indexed: dict[str, str], files: dict[str, str]) -> tuple[list[str], list[str]]:
    return sorted(files.keys() - indexed.keys()), sorted(indexed.keys() - files.keys())


def changes_dropping_empty_files(indexed: dict[str, str], files: dict[str, str]) -> tuple[list[str], list[str]]:
    return changes(indexed, {name: text for name, text in files.items() if text})


def changes_by_text_alone(indexed: dict[str, str], files: dict[str, str]) -> tuple[list[str], list[str]]:
    embed = [name for name, text in files.items() if text not in indexed.values()]
    return sorted(embed), sorted(indexed.keys() - files.keys())


def changes_by_set_difference(indexed: dict[str, str], files: dict[str, str]) -> tuple[list[str], list[str]]:
    return sorted(name for name, _ in files.items() - indexed.items()), sorted(indexed.keys() - files.keys())


def some_folders(rng: Random) -> tuple[dict[str, str], dict[str, str]]:
    def folder() -> dict[str, str]:
        names = rng.sample(["a.md", "b.md", "c.md", "d.md", "e.md"], rng.randint(1, 4))
        return {name: rng.choice(["teal", "tea", ""]) for name in names}

    return folder(), folder()


RANKED = [("ana", "teal"), ("ben", "red"), ("ben", "blue"), ("ana", "peanuts"), ("ana", "Tuesdays")]

EXERCISES = [
    Exercise(
        solution=next_current,
        wrong=[next_current_where_nothing_leaves, next_current_in_the_models_order, next_current_dropping_the_newest],
        also_right=[next_current_by_sorting],
        generate=some_round,
        hint="Make two lists: the current titles that are still useful, and the useful ones that are new. Join them.",
        cases=[
            Case(
                ["Allergy", "Thesis"], ["Teaching", "Thesis"], 5, expect=["Thesis", "Teaching"], why="one in, one out"
            ),
            Case([], ["Allergy"], 5, expect=["Allergy"], why="a new thread"),
            Case(["Allergy"], [], 5, expect=[], why="nothing is useful"),
            Case(["A", "B"], ["A", "B", "C"], 2, expect=["B", "C"], why="the oldest is dropped"),
        ],
    ),
    Exercise(
        solution=own_results,
        wrong=[own_results_cut_too_early, own_results_of_similar_names, own_results_in_alphabetical_order],
        also_right=[own_results_one_at_a_time],
        generate=some_ranking,
        hint="The order of the two steps matters. What is left if you take the top k first?",
        cases=[
            Case(RANKED, "ana", 2, expect=["teal", "peanuts"], why="Ben's results lie between hers"),
            Case(RANKED, "ben", 5, expect=["red", "blue"], why="fewer than were asked for"),
            Case(RANKED, "cy", 2, expect=[], why="a user with no memories"),
            Case([("anand", "red")], "ana", 2, expect=[], why="a similar name is another user"),
        ],
    ),
    Exercise(
        solution=changes,
        wrong=[changes_by_name_alone, changes_dropping_empty_files, changes_by_text_alone],
        also_right=[changes_by_set_difference],
        generate=some_folders,
        hint="indexed.get(name) != text is true both for a new file and for an edited one.",
        cases=[
            Case({"a.md": "teal", "b.md": "tea"}, {"a.md": "pink"}, expect=(["a.md"], ["b.md"]), why="edited, deleted"),
            Case({}, {"b.md": "tea", "a.md": "teal"}, expect=(["a.md", "b.md"], []), why="new files, sorted"),
            Case({"a.md": "teal"}, {"a.md": "teal"}, expect=([], []), why="nothing has changed"),
            Case({"a.md": "teal"}, {"a.md": ""}, expect=(["a.md"], []), why="an emptied file still exists"),
        ],
    ),
]
