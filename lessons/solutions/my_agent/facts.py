"""Lesson 09: facts with an importance, and the profile that is in every prompt."""

import re
from collections.abc import Callable

from openai import OpenAIError

from .agent import CANDIDATES, choose_memories
from .context import count_tokens
from .extension import Extension
from .memory import Json, MemoryManager, few_shot, is_mentioned, object_schema, section
from .stores import Hit

IMPORTANCES = ["high", "normal"]
PROFILE_TOKENS = 240  # the budget of the profile, which every prompt pays for
FACT_TOKENS = 30  # the budget of the facts that a search finds
SAME_SUBJECT = 0.4  # how similar two facts must be, for the judge to compare them
# What a reply can raise, if it is not JSON, has another shape, or never comes.
BAD_REPLY = (ValueError, KeyError, TypeError, AttributeError, OpenAIError)

EXTRACT_INSTRUCTION = (
    "List what the user states about their own life. For each fact, quote the user's exact words, and then write it "
    'as a short sentence that starts with "The user". After a change, write how things stand now. '
    'Questions and requests state no facts. The importance is "high" for health, diet and access needs, which every '
    'answer must respect, and otherwise "normal". Reply in JSON.'
)
EXTRACT_EXAMPLES = {
    "I have asthma, so which route is best?": {
        "facts": [{"quote": "I have asthma", "fact": "The user has asthma.", "importance": "high"}]
    },
    "Send Ines the report.": {"facts": []},
    "No more bank for me, I start at the museum today!": {
        "facts": [{"quote": "I start at the museum", "fact": "The user works at the museum.", "importance": "normal"}]
    },
    "What is my next meeting?": {"facts": []},
}
TEXT = {"type": "string"}
FACT = object_schema(quote=TEXT, fact=TEXT, importance={"type": "string", "enum": IMPORTANCES})
EXTRACT_SCHEMA = object_schema(facts={"type": "array", "items": FACT, "maxItems": 4})

JUDGE_INSTRUCTION = (
    'Compare an old and a new fact. Give a short reason, and then an action. "replace": the new fact changes, ends '
    'or repeats the old one. "add": they say different things, and both can be true. Reply in JSON.'
)
JUDGE_EXAMPLES = {
    "Old: The user works at a bank.\nNew: The user works at a museum.": {"reason": "A new job.", "action": "replace"},
    "Old: The user speaks Thai.\nNew: The user speaks Greek.": {"reason": "Both can be true.", "action": "add"},
    "Old: The user smokes.\nNew: The user has stopped smoking.": {"reason": "It has ended.", "action": "replace"},
    "Old: The user has asthma.\nNew: The user has diabetes.": {"reason": "Both can be true.", "action": "add"},
}
JUDGE_SCHEMA = object_schema(reason=TEXT, action={"type": "string", "enum": ["add", "replace"]})


def without_questions(message: str) -> str:
    """Return a message less each clause that ends in a question mark. "Where do I live?" does not state "I live"."""
    return re.sub(r"[^,.;:!?]*\?", "", message).strip()


class Facts(Extension):
    """Semantic memory: what is true of the user now."""

    kind = "fact"

    def __init__(self, memory: MemoryManager, show: Callable[[str], None] = print) -> None:
        super().__init__(memory)
        self.show = show

    def add(self, text: str, importance: str) -> None:
        """Store a fact. One that is known already is not stored twice, but it can become important."""
        if not text.strip() or importance not in IMPORTANCES:
            raise ValueError(f"A fact needs a text and one of {IMPORTANCES}, but got {text!r} and {importance!r}.")
        known = [fact for fact in self.records.all() if fact.text == text]
        if not known:
            self.records.add(text, importance=importance)
        elif importance == "high":
            self.records.change(known[0], importance=importance)

    def profile(self) -> list[Hit]:
        """Return the facts that are in every prompt, oldest first."""
        # >>> They are records of self.records whose importance is "high". Their texts must fit in PROFILE_TOKENS, by
        # >>> count_tokens. A newer fact has the first claim, but a long one must not keep out those that still fit.
        chosen: list[Hit] = []
        budget = PROFILE_TOKENS
        for fact in reversed(self.records.all(importance="high")):
            if count_tokens(fact.text) <= budget:
                chosen.insert(0, fact)
                budget -= count_tokens(fact.text)
        return chosen
        # <<<

    def standing(self) -> str:
        return section("Profile", "What every answer must respect.", [fact.text for fact in self.profile()])

    def recall(self, query: str) -> str:
        """Return the section with the other facts that bear on a request."""
        # >>> Set `found` to what choose_memories takes from the CANDIDATES nearest records, within FACT_TOKENS.
        # >>> No fact may be in the prompt twice, and every fact must have a way to reach it.
        shown = "\n".join(fact.text for fact in self.profile())
        found = choose_memories(self.records.search(query, CANDIDATES), shown, FACT_TOKENS)
        # <<<
        return section("Facts", "What is true now, whatever was said earlier.", [fact.text for fact in found])

    def extract(self, message: str) -> list[Json]:
        """Have the model find the facts in a user's message, and return those for which it has evidence."""
        stated = without_questions(message)
        if not stated:
            return []
        messages = few_shot(EXTRACT_INSTRUCTION, EXTRACT_EXAMPLES, message)
        # >>> self.memory.ask_for_json gets the model's answer to `messages`, in the form of EXTRACT_SCHEMA. Return
        # >>> those of its "facts" whose "quote" is really in `stated`. You have is_mentioned(quote, text), from
        # >>> lesson 04, which looks for whole words, in capitals or not.
        found = self.memory.ask_for_json(messages, EXTRACT_SCHEMA)["facts"]
        return [each for each in found if is_mentioned(each["quote"], stated)]
        # <<<

    def judge(self, old: str, new: str) -> str:
        """Have the model say what a new fact does to an old one: "add" to it, or "replace" it."""
        messages = few_shot(JUDGE_INSTRUCTION, JUDGE_EXAMPLES, f"Old: {old}\nNew: {new}")
        try:
            return self.memory.ask_for_json(messages, JUDGE_SCHEMA)["action"]
        except BAD_REPLY as error:
            self.show(f"failed | {old!r} stays beside {new!r}, as the judge gave no verdict: {error!r}")
            return "add"

    def outdated_by(self, text: str) -> list[Hit]:
        """Return the stored facts that a new one replaces. The judge sees only the two that are most like it."""
        near = [fact for fact in self.records.search(text, 2) if fact.score >= SAME_SUBJECT and fact.text != text]
        return [fact for fact in near if self.judge(fact.text, text) == "replace"]

    def replace(self, outdated: list[Hit], text: str, importance: str) -> None:
        """Store a fact in the place of those that it makes outdated, of which there may be none."""
        # >>> A correction of an important fact is important too, whatever `importance` says. If the new fact cannot
        # >>> be stored, the old ones must still be there.
        # >>> You have self.add(text, importance), and self.records.delete(record), which deletes one Hit.
        if any(fact.metadata["importance"] == "high" for fact in outdated):
            importance = "high"
        self.add(text, importance)
        for fact in outdated:
            self.records.delete(fact)
        # <<<

    def learn(self, query: str, answer: str) -> None:
        """Keep the facts that the user stated. The answer is not read, as it may hold the model's own mistakes."""
        try:
            for found in self.extract(query):
                outdated = self.outdated_by(found["fact"])
                self.replace(outdated, found["fact"], found["importance"])
                was = "".join(f" (was: {fact.text})" for fact in outdated)
                self.show(f"  fact | {found['fact']}{was}")
        except BAD_REPLY as error:  # raising it would cost the user an answer that is finished
            self.show(f"failed | Your message is stored, but not all its facts are. Say them again. {error!r}")
