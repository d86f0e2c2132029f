"""Procedural memory at work: the user's instructions go into the system prompt, and feedback rewrites them.

Whatever is written here steers every later answer. So no tool leads here, and the model that rewrites is shown
nothing but the instructions and the feedback: no document, mail or tool result gets a say.
"""

import json

import numpy as np
from pydantic import BaseModel

from ...checks import check_name, check_text
from ...memory.instructions import DEFAULT_NAME, Instructions
from ...memory.manager import MemoryManager
from ...models.chat import ChatModel
from ...text import escape_for_prompt
from ..extension import Extension

INSTRUCTION = (
    "Update an assistant's rules from the user's feedback. Replace a rule that the feedback contradicts, keep any "
    "other word for word, and add what is new. Reply in JSON."
)
# Made-up examples: the rules, the feedback, and the rules after it.
EXAMPLES: tuple[tuple[list[str], str, list[str]], ...] = (
    (["Use metric units."], "Put a space before each unit.", ["Use metric units.", "Put a space before each unit."]),
    (["Give prices in dollars."], "I would rather see euros.", ["Give prices in euros."]),
    ([], "You use too much jargon.", ["Avoid jargon."]),
    (["Write in French."], "Write in German from now on.", ["Write in German."]),
)
RELATED = 0.3  # the cosine below which feedback is not about a rule


class Rules(BaseModel):
    rules: list[str]


def revise_instructions(memory: MemoryManager, llm: ChatModel, feedback: str, name: str = DEFAULT_NAME) -> Instructions:
    """Have the model rewrite the instructions, a rule to a line, and store the result as a new version.

    The model sees only the rules that resemble the feedback, so it cannot lose the rest. It may still spoil one that
    it sees: show the user `memory.instructions.diff()`. `feedback` must be the user's own words.
    """
    feedback = check_text(feedback, "The feedback").strip()
    current = memory.instructions.current(name)
    old = current.text.splitlines()
    related = _related(memory, [rule for rule in old if rule.strip()], feedback)
    examples = {_asks(before, said): {"rules": after} for before, said, after in EXAMPLES}
    written = llm.extract(_asks(related, feedback), Rules, instruction=INSTRUCTION, examples=examples)
    new = dict.fromkeys(" ".join(rule.split()) for rule in written.rules if rule.strip())
    kept = [rule for rule in old if rule in new or rule not in related]
    rules = [*kept, *(rule for rule in new if rule not in kept)]
    return memory.instructions.write("\n".join(rules), feedback, name, based_on=current.version)


def _related(memory: MemoryManager, rules: list[str], feedback: str) -> list[str]:
    vectors = np.array(memory.stores.embeddings.embed_documents([feedback, *rules]))
    asked, *others = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    return [rule for rule, vector in zip(rules, others, strict=True) if asked @ vector >= memory.scope.floor(RELATED)]


def _asks(rules: list[str], feedback: str) -> str:
    return escape_for_prompt(f"Rules: {json.dumps(rules, ensure_ascii=False)}\nFeedback: {feedback}")


class FollowInstructions(Extension):
    """Ends the system prompt with the current version of a user's instructions."""

    def __init__(self, memory: MemoryManager, name: str = DEFAULT_NAME) -> None:
        self.memory = memory
        self.name = check_name(name, "name")

    def instructions(self, text: str) -> str:
        rules = self.memory.instructions.current(self.name).text
        return f"{text}\n\n## Rules that you must follow\n{escape_for_prompt(rules)}" if rules else text
