"""Comparing what a sample reads as today with what its release read."""

import json
from functools import cache

import pytest

from tests.release.sample import FOLDER, open_sample, read_everything


def database_of(version):
    return FOLDER / str(version) / "memory.sqlite"


def export_of(version, user):
    return FOLDER / str(version) / f"{user}.jsonl.gz"


@cache
def expected(version, user):
    """What the release read, with the two changes that an upgrade makes on purpose."""
    reads = json.loads((FOLDER / str(version) / f"{user}.json").read_text(encoding="utf-8"))
    if (version, user) == (1, "ana"):  # the messages that stated a fact in the trash are withheld
        reads["unsummarised"]["car"] = []
    if (version, user) == (2, "ana"):  # a fact no longer names what it only repeated
        [id] = [id for id, fact in reads["facts"].items() if "spare key" in fact["content"]]
        for fact in (reads["facts"][id], *reads["histories"][id]):
            del fact["origins"][0]["message_ids"][1:]
    return reads


def differences(released, today, where=""):
    """Where today's reads differ from the release's. A record may have gained fields."""
    if isinstance(released, dict) and isinstance(today, dict):
        if where.count("/") == 1:
            yield from (f"{where}/{key} is new" for key in today.keys() - released.keys())
        for key, value in released.items():
            yield from differences(value, today.get(key, "missing"), f"{where}/{key}")
    elif isinstance(released, list) and isinstance(today, list) and len(released) == len(today):
        for position, pair in enumerate(zip(released, today, strict=True)):
            yield from differences(*pair, f"{where}/{position}")
    elif today != (pytest.approx(released) if isinstance(released, float) else released):
        yield f"{where} is {today!r}, and was {released!r}"


def assert_reads_whole(memory, version):
    found = list(differences(expected(version, memory.user_id), read_everything(memory)))
    assert not found, "\n".join(found)


def assert_whole(path, user, version):
    with open_sample(path, user) as memory:
        assert_reads_whole(memory, version)


def id_of(memory, start):
    """The id of the first message that starts with these words."""
    return next(message.id for message in memory.conversation.all() if message.content.startswith(start))
