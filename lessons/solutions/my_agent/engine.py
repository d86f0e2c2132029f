"""Lesson 10: memories that search proposes and the model selects, and a block that the model edits itself."""

from .extension import Extension
from .memory import MIN_SCORE, MemoryManager, few_shot, object_schema, section
from .stores import Hit
from .toolbox import Tool

SEARCHED = 20  # the hits among which the candidates are found
PROPOSALS = 3  # candidates for each request; each costs one model call
SELECT = "Say in a few words whether the memory could change a good answer to the request. Then give your verdict."
SELECT_EXAMPLES = {
    "Request: Pick a holiday for me.\nMemory: I am afraid of flying.": {
        "reason": "A holiday may need a flight.",
        "verdict": "useful",
    },
    "Request: Order me some boots.\nMemory: My laptop boots slowly.": {
        "reason": "Footwear does not depend on a laptop.",
        "verdict": "unrelated",
    },
    "Request: Find me a flat.\nMemory: I have a large dog.": {
        "reason": "Some flats do not allow dogs.",
        "verdict": "useful",
    },
    "Request: Recommend a film.\nMemory: I bank online.": {
        "reason": "A film does not depend on banking.",
        "verdict": "unrelated",
    },
}
# The model writes the fields in this order, so its verdict can follow from its reason.
SELECT_SCHEMA = object_schema(reason={"type": "string"}, verdict={"type": "string", "enum": ["useful", "unrelated"]})

BLOCK_SIZE = 200  # characters, in all the lines together
FULL = f"Core memory holds only {BLOCK_SIZE} characters. Write less, or shorten or remove a line with replace_in_block."


class Engine(Extension):
    """Memory that the model manages: it selects what else is recalled, and it edits a block of core memory."""

    kind = "block"

    def __init__(self, memory: MemoryManager) -> None:
        super().__init__(memory)
        self.selected: dict[str, list[str]] = {}  # the latest request, with the ids that were selected for it

    def tools(self) -> list[Tool]:
        return [self.append_to_block, self.replace_in_block]

    def prepare(self, query: str) -> None:
        chosen = self.select(query, self.propose(query))
        self.selected = {query: [hit.id for hit in chosen]}

    def standing(self) -> str:
        lines = self.lines()
        guide = f"Your own notes, which fill {sum(map(len, lines))} of {BLOCK_SIZE} characters."
        return section("Core memory", guide, lines)

    def recall(self, query: str) -> str:
        if not self.selected.get(query):
            return ""
        hits = self.memory.stores.search("personal", query, SEARCHED)  # read again, as one may have been forgotten
        texts = [hit.text for hit in hits if hit.id in self.selected[query]]
        return section("Selected memory", "The user's words. Take them into account in your answer.", texts)

    def propose(self, query: str) -> list[Hit]:
        """Return the candidates for the model to judge, best first."""
        hits = self.memory.stores.search("personal", query, SEARCHED)
        # >>> Each candidate costs a model call, so there are PROPOSALS at most. Spend none on a hit that passes
        # >>> lesson 07's threshold, MIN_SCORE, and so needs no second chance.
        missed = [hit for hit in hits if hit.score < MIN_SCORE]
        return missed[:PROPOSALS]
        # <<<

    def select(self, query: str, candidates: list[Hit]) -> list[Hit]:
        """Return the candidates that the model finds useful for a request, in their order."""
        # >>> The model judges each candidate alone, after SELECT and SELECT_EXAMPLES, and replies in the form of
        # >>> SELECT_SCHEMA. The question has the examples' two lines, whatever white space the texts hold.
        # >>> You have few_shot, one_line and self.memory.ask_for_json.
        chosen = []
        for hit in candidates:
            question = f"Request: {one_line(query)}\nMemory: {one_line(hit.text)}"
            reply = self.memory.ask_for_json(few_shot(SELECT, SELECT_EXAMPLES, question), SELECT_SCHEMA)
            if reply["verdict"] == "useful":
                chosen.append(hit)
        return chosen
        # <<<

    def lines(self) -> list[str]:
        """Return the lines of the block, oldest first."""
        return [record.text for record in self.records.all()]

    def find_line(self, words: str) -> Hit:
        """Return the one line of the block that is these words, or else the one that has them."""
        records = self.records.all()
        found = [record for record in records if words == record.text]
        found = found or [record for record in records if words and words in record.text]
        if len(found) != 1:
            raise LookupError(f"{len(found)} lines have the words {words!r}. Copy one of these: {self.lines()}")
        return found[0]

    # The tools with which the model edits the block. Their docstrings are what it reads.

    def append_to_block(self, line: str) -> str:
        """Add a line to core memory, which you always see. It is for what the user is working on now."""
        line = one_line(line)
        if not line:
            raise ValueError("The line is empty. Give the words to add.")
        # >>> Afterwards the block has this line exactly once. If that would take more than BLOCK_SIZE characters,
        # >>> raise ValueError(FULL) and change nothing. You have self.lines() and self.records.add(text).
        lines = self.lines()
        if line not in lines:
            if sum(map(len, lines)) + len(line) > BLOCK_SIZE:
                raise ValueError(FULL)
            self.records.add(line)
        # <<<
        return "Added."

    def replace_in_block(self, old: str, new: str) -> str:
        """Replace words in core memory that are out of date. An empty `new` removes them."""
        record = self.find_line(one_line(old))
        line = one_line(record.text.replace(one_line(old), new))
        # >>> `line` takes the place of `record`, at the end of the block. The block never has an empty line, or the
        # >>> same line twice. An edit that would not fit raises ValueError(FULL), and the model must lose nothing by
        # >>> it. You have self.lines(), self.records.add(text) and self.records.delete(record).
        others = [text for text in self.lines() if text != record.text]
        if line and line not in others:
            if sum(map(len, others)) + len(line) > BLOCK_SIZE:
                raise ValueError(FULL)
            self.records.add(line)
        self.records.delete(record)
        # <<<
        return "Replaced."


def one_line(text: str) -> str:
    """Return a text with single spaces between its words."""
    return " ".join(text.split())
