"""Triage accuracy on a live model, before and after it learns from corrections.

python -m benchmarks.triage                  score the 36 held-out mails
python -m benchmarks.triage --part develop   score the 12 that are for trying out prompts
"""

import tempfile
from collections import Counter
from math import comb
from pathlib import Path

import typer

from helpers import connect_llm, open_memory
from helpers.mail import Mail, Triage, labelled_mail

LABELS = ("ignore", "notify", "respond")


def learn(triage: Triage) -> int:
    """Go through the mails as a user would, one at a time, and correct only the mistakes. Returns how many."""
    corrections = 0
    for mail, label in labelled_mail("learn"):
        given = triage.classify(mail).label
        print("learn", mail.id, label, given, flush=True)
        if given != label:
            triage.correct(mail, label)
            corrections += 1
    return corrections


def classify(stage: str, triage: Triage, mails: list[tuple[Mail, str]]) -> list[str]:
    given = {}
    # Like prompts go together, so that the server can reuse their start. Nothing is learnt here, so order is free.
    for mail, label in sorted(mails, key=lambda pair: str(triage.prompt(pair[0], triage.examples(pair[0])))):
        decision = triage.classify(mail)
        given[mail.id] = decision.label
        print(stage, mail.id, label, decision.label, [example.outcome for example in decision.examples], flush=True)
    return [given[mail.id] for mail, _ in mails]


def report(name: str, given: list[str], truth: list[str]) -> None:
    right = Counter(label for guess, label in zip(given, truth, strict=True) if guess == label)
    each = ", ".join(f"{label} {right[label]}/{truth.count(label)}" for label in LABELS)
    print(f"{name}: {right.total()} of {len(truth)} ({right.total() / len(truth):.0%}); {each}")


def sign_test(gained: int, lost: int) -> float:
    """The chance of a split at least this uneven, if learning made no difference."""
    return min(1.0, 2 * sum(comb(gained + lost, n) for n in range(min(gained, lost) + 1)) / 2 ** (gained + lost))


def main(part: str = "test") -> None:
    mails = labelled_mail(part)
    truth = [label for _, label in mails]
    with tempfile.TemporaryDirectory() as folder, open_memory(Path(folder, "triage.db"), "ana") as memory:
        triage = Triage(memory, connect_llm())
        before = classify("before", triage, mails)
        corrections = learn(triage)
        after = classify("after", triage, mails)
        nearest = [triage.examples(mail)[:1] for mail, _ in mails]

    print(f"\n{triage.llm.name}, {corrections} corrections")
    report("Always the commonest label", [max(LABELS, key=truth.count)] * len(truth), truth)
    report("Before learning", before, truth)
    report("After learning", after, truth)
    copied = [found[0].outcome if found else label for found, label in zip(nearest, before, strict=True)]
    report("The nearest correction's label, where there is one", copied, truth)
    changes = Counter((old == label, new == label) for old, new, label in zip(before, after, truth, strict=True))
    gained, lost = changes[False, True], changes[True, False]
    print(f"{gained} became right and {lost} wrong; two-sided sign test p = {sign_test(gained, lost):.3f}")


if __name__ == "__main__":
    typer.run(main)
