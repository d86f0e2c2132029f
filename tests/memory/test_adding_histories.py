"""Whatever a user does to a chat, and however the application passes it, memory ends with what the user sees."""

import random
from itertools import count

import pytest

from tests.support.histories import assistant, said, user

STYLES = {
    "whole": lambda history, chance: history,
    "window": lambda history, chance: history[-chance.choice([6, 7, 10]) :],
    "first and last": lambda history, chance: history[:2] + history[2:][-8:],
    "summary": lambda history, chance: [user(f"So far: {len(history)}"), *history[-8:]] if history[10:] else history,
}


@pytest.mark.filterwarnings("ignore:The messages numbered")
@pytest.mark.parametrize("with_ids", [False, True])
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("seed", range(3))
def test_memory_has_the_history_that_the_user_sees(memory, monkeypatch, seed, style, with_ids):
    monkeypatch.setattr(memory.adder, "_guess", lambda request, answer: {})  # searching is not under test, and is slow
    chance = random.Random(f"{seed} {style} {with_ids}")
    numbers = count()
    history = []
    forgotten = []  # the requests, which the application still has

    def message(role, text):
        return role(text, **{"id": f"m{next(numbers)}"} if with_ids else {})

    def answer():
        return message(assistant, f"Answer {next(numbers)}.")

    def exchange(may_repeat=True):
        text = "yes" if may_repeat and chance.random() < 0.3 else f"Request {next(numbers)}?"
        return [message(user, text), answer()]

    def visible():
        return [at for at in range(len(history)) if not any(history[at - at % 2] is each for each in forgotten)]

    for _ in range(25):
        actions = ["append", "append", "only new", "edit", "regenerate", "forget", "again"]
        action = chance.choice(actions) if len(history) >= 6 else "append"
        if action in ("append", "only new"):
            history += exchange(may_repeat=bool(history))
        elif action == "edit":
            history[max(len(history) - chance.choice([2, 4]), 4) :] = exchange(may_repeat=False)
        elif action == "regenerate":
            history[-1] = answer()
        elif action == "forget" and visible():
            place = chance.randrange(0, len(visible()), 2)
            forgotten.append(history[visible()[place]])
            memory.forget(memory.conversation.all("t")[place].id)
        memory.add(history[-2:] if action == "only new" else STYLES[style](history, chance), "t")
        assert said(memory) == [history[at]["content"] for at in visible()], action
