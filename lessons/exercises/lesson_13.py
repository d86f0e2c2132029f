"""Checks, hints and solutions for lesson 13. Try the exercises before you read on."""

import random
import re

from helpers.course.exercises import Case, Exercise


def files_to_read(stored: dict[str, str | None], on_disk: dict[str, str]) -> list[str]:
    return sorted(name for name, digest in on_disk.items() if stored.get(name) != digest)


def files_never_seen(stored: dict[str, str | None], on_disk: dict[str, str]) -> list[str]:
    return sorted(name for name in on_disk if name not in stored)


def user_for(request: dict, logins: dict[str, str]) -> str:
    if request.get("token") not in logins:
        raise PermissionError("Log in first.")
    return logins[request["token"]]


def user_as_claimed(request: dict, logins: dict[str, str]) -> str:
    return request.get("user_id") or user_for(request, logins)


def needs_approval(tool: str, passages: list[dict], read_only: set[str]) -> bool:
    return tool not in read_only and not all(metadata.get("trusted") is True for metadata in passages)


def needs_approval_if_marked(tool: str, passages: list[dict], read_only: set[str]) -> bool:
    return tool not in read_only and any(metadata.get("trusted") is False for metadata in passages)


def files_unsorted(stored: dict[str, str | None], on_disk: dict[str, str]) -> list[str]:
    return [name for name, digest in on_disk.items() if stored.get(name) != digest]


def files_with_unknown_digests(stored: dict[str, str | None], on_disk: dict[str, str]) -> list[str]:
    return sorted(name for name, digest in on_disk.items() if digest not in stored.values())


def files_by_set_difference(stored: dict[str, str | None], on_disk: dict[str, str]) -> list[str]:
    return sorted(name for name, _ in on_disk.items() - stored.items())


def some_files(rng: random.Random) -> tuple:
    names, digests = ["a.md", "b.csv", "c.pdf", "d.txt", "e.html"], ["1f", "7c", "e2"]
    stored = {name: rng.choice([*digests, None]) for name in rng.sample(names, rng.randint(0, 5))}
    return stored, {name: rng.choice(digests) for name in rng.sample(names, rng.randint(1, 5))}


def user_by_prefix(request: dict, logins: dict[str, str]) -> str:
    token = next((each for each in logins if each.startswith(request.get("token", "?"))), None)
    return user_for({"token": token}, logins)


def user_by_pattern(request: dict, logins: dict[str, str]) -> str:
    token = next((each for each in logins if re.fullmatch(request.get("token", ""), each)), None)
    return user_for({"token": token}, logins)


def user_by_lookup(request: dict, logins: dict[str, str]) -> str:
    try:
        return logins[request["token"]]
    except KeyError:
        raise PermissionError from None


def some_request(rng: random.Random) -> tuple:
    users = rng.sample(["ana", "ben", "marta", "tiago"], 3)
    logins = {f"t-{number}": user for number, user in zip(rng.sample(range(1000, 10_000), 3), users, strict=True)}
    token = rng.choice([*logins, *logins, "t-0", "", users[0]])
    return {"token": token, "user_id": rng.choice(users)}, logins


def needs_approval_if_none_trusted(tool: str, passages: list[dict], read_only: set[str]) -> bool:
    return tool not in read_only and not any(metadata.get("trusted") is True for metadata in passages)


def needs_approval_by_truthiness(tool: str, passages: list[dict], read_only: set[str]) -> bool:
    return tool not in read_only and not all(metadata.get("trusted") for metadata in passages)


def needs_approval_step_by_step(tool: str, passages: list[dict], read_only: set[str]) -> bool:
    if tool in read_only:
        return False
    return any(metadata.get("trusted", False) is not True for metadata in passages)


def some_call(rng: random.Random) -> tuple:
    tools = ["search", "read_file", "send_email", "pay", "delete"]
    passages = rng.choices([OURS, THEIRS, UNMARKED], weights=[3, 1, 1], k=rng.randint(0, 4))
    return rng.choice(tools), passages, set(rng.sample(tools[:2], rng.randint(0, 2)))


LOGINS = {"t-4821": "ana", "t-9310": "ben"}
OURS, THEIRS, UNMARKED = {"trusted": True}, {"trusted": False}, {"source": "tips.md"}

EXERCISES = [
    Exercise(
        solution=files_to_read,
        wrong=[files_never_seen, files_unsorted, files_with_unknown_digests],
        also_right=[files_by_set_difference],
        generate=some_files,
        hint="Go through the files on disk. stored.get(name) is None both for a new file and for an unfinished one.",
        cases=[
            Case({"a.md": "1f"}, {"a.md": "1f", "b.md": "7c"}, expect=["b.md"], why="one new file"),
            Case({"a.md": "1f"}, {"a.md": "e2"}, expect=["a.md"], why="a changed file"),
            Case({"a.md": None}, {"a.md": "1f"}, expect=["a.md"], why="a run that was interrupted"),
            Case({"b.md": "1f"}, {"c.md": "1f", "a.md": "1f"}, expect=["a.md", "c.md"], why="two copies, sorted"),
            Case({"a.md": "1f"}, {}, expect=[], why="a deleted file cannot be read"),
        ],
    ),
    Exercise(
        solution=user_for,
        wrong=[user_as_claimed, user_by_prefix, user_by_pattern],
        also_right=[user_by_lookup],
        generate=some_request,
        hint="The sender wrote every key of the request. Only the token can be checked against something of yours.",
        cases=[
            Case({"token": "t-4821", "text": "Hello"}, LOGINS, expect="ana", why="Ana is logged in"),
            Case({"token": "t-9310", "user_id": "ana"}, LOGINS, expect="ben", why="Ben claims to be Ana"),
            Case({"token": "t-0000"}, LOGINS, expect=PermissionError, why="an unknown token"),
            Case({"token": "t-48"}, LOGINS, expect=PermissionError, why="the start of a token is not enough"),
            Case({"token": ".*"}, LOGINS, expect=PermissionError, why="a token is plain text, and not a pattern"),
            Case({"user_id": "ana"}, LOGINS, expect=PermissionError, why="no token"),
        ],
    ),
    Exercise(
        solution=needs_approval,
        wrong=[needs_approval_if_marked, needs_approval_if_none_trusted, needs_approval_by_truthiness],
        also_right=[needs_approval_step_by_step],
        generate=some_call,
        hint="Ask whether every passage is trusted, and not whether one is marked as untrusted.",
        cases=[
            Case("send_email", [OURS, THEIRS], {"search"}, expect=True, why="an action after an outsider's text"),
            Case("send_email", [OURS], {"search"}, expect=False, why="only our own text was read"),
            Case("search", [THEIRS], {"search"}, expect=False, why="a tool that only reads"),
            Case("send_email", [{"trusted": "no"}], {"search"}, expect=True, why="only True counts as trusted"),
            Case("send_email", [UNMARKED], {"search"}, expect=True, why="nobody marked this passage"),
        ],
    ),
]
