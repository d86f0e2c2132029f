"""Lesson 11: instructions that are learnt from feedback, by reflecting in the background."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock

from .extension import Extension
from .memory import MIN_SCORE, MemoryManager, chunk, few_shot, object_schema, section
from .stores import Hit

MOST_SENTENCES = 8  # a longer message is taken for a pasted document, and gives no rules
MOST_RULES = 12  # they are all in every prompt
COMPARED = 2  # a new rule is compared with this many of the nearest

SORT = "Is the sentence a rule for all of the assistant's future replies, a request for now, or a remark?"
SORT_EXAMPLES = {
    "Book me a table for two.": {"kind": "request"},
    "Give prices in euros from now on.": {"kind": "rule"},
    "I always walk to work.": {"kind": "remark"},
    "What time is it in Lima?": {"kind": "request"},
    "Never use bullet points.": {"kind": "rule"},
    "That was too long.": {"kind": "remark"},
}
SORT_SCHEMA = object_schema(kind={"type": "string", "enum": ["rule", "request", "remark"]})

COMPARE = "Name what each rule controls. Then say whether they control the same thing."
COMPARE_EXAMPLES = {
    "Old: Give prices in euros.\nNew: Use dollars from now on.": {"old": "currency", "new": "currency", "same": True},
    "Old: Keep reports short.\nNew: Write reports in French.": {"old": "length", "new": "language", "same": False},
}
COMPARE_SCHEMA = object_schema(old={"type": "string"}, new={"type": "string"}, same={"type": "boolean"})


class Rules(Extension):
    """Procedural memory: how the user wants things done. It has no tools, so the model cannot write to it."""

    kind = "rule"

    def __init__(self, memory: MemoryManager) -> None:
        super().__init__(memory)
        self.worker = ThreadPoolExecutor(max_workers=1)  # with one thread, the jobs run in the order of the turns
        self.jobs: list[Future[None]] = []
        self.lock = Lock()  # a store may not be read while another thread writes to it

    def prepare(self, query: str) -> None:
        """Let the last turn's reflection end, so that this turn has its rules. Its failure does not stop this turn."""
        try:
            self.wait()
        except RuntimeError as error:
            print(f"failed | {error}")

    def standing(self) -> str:
        with self.lock:
            rules = self.records.all(status="active")
        return section("Learnt instructions", "The user gave these rules. Follow them.", [rule.text for rule in rules])

    def add(self, text: str, replaces: Sequence[Hit] = ()) -> None:
        """Store a rule. Those that it replaces leave the prompt, and stay in the store as its history."""
        with self.lock:
            if len(self.records.all(status="active")) - len(replaces) >= MOST_RULES:
                raise ValueError(f"There are {MOST_RULES} rules already. Ask the agent to forget one.")
            self.records.add(text, status="active")
            for rule in replaces:
                self.records.change(rule, status="replaced")

    def nearest(self, text: str) -> list[Hit]:
        """Return the active rules that are similar enough to a text to be about the same thing, best first."""
        with self.lock:
            rules = self.records.search(text, COMPARED, status="active")
        return [rule for rule in rules if rule.score >= MIN_SCORE]

    def consolidate(self, text: str) -> None:
        """Make a text a rule, in place of each rule that controls the same thing."""
        # >>> A text that is an active rule already changes nothing, and costs no model call. Otherwise the model
        # >>> compares each of self.nearest(text) with it, after COMPARE and COMPARE_EXAMPLES, in the examples' form.
        # >>> If the model fails, the rules must be as they were. You have COMPARE_SCHEMA and self.add(text, replaces).
        nearest = self.nearest(text)
        if text in [rule.text for rule in nearest]:
            return
        replaced = []
        for rule in nearest:
            messages = few_shot(COMPARE, COMPARE_EXAMPLES, f"Old: {rule.text}\nNew: {text}")
            if self.memory.ask_for_json(messages, COMPARE_SCHEMA)["same"]:
                replaced.append(rule)
        self.add(text, replaced)
        # <<<

    def reflect(self, message: str) -> None:
        """Find the rules in a message of the user's, and consolidate them."""
        sentences = chunk(message, size=1)  # no two sentences fit in one chunk
        # >>> The model sorts each sentence alone, after SORT and SORT_EXAMPLES, and replies in the form of SORT_SCHEMA.
        # >>> Each rule goes to self.consolidate in the user's own words. A message of more than MOST_SENTENCES gives
        # >>> no rule, and costs no model call.
        if len(sentences) > MOST_SENTENCES:
            return
        for sentence in sentences:
            reply = self.memory.ask_for_json(few_shot(SORT, SORT_EXAMPLES, sentence), SORT_SCHEMA)
            if reply["kind"] == "rule":
                self.consolidate(sentence)
        # <<<

    def learn(self, query: str, answer: str) -> None:
        """Have the worker reflect on a turn, and return at once."""
        # >>> self.worker.submit(function, argument) starts a job, and returns its Future, which belongs in self.jobs.
        # >>> Think about which words of the turn may become a rule.
        self.jobs.append(self.worker.submit(self.reflect, query))
        # <<<

    def wait(self) -> None:
        """Return when every job has ended. If any failed, raise RuntimeError. Call this before the program exits."""
        # >>> Set `errors` to the exceptions of the jobs that failed, oldest first. A Future's exception() waits for
        # >>> its job, and returns the exception or None. No failure may be lost, and none may be reported twice.
        outcomes = [job.exception() for job in self.jobs]
        self.jobs.clear()
        errors = [error for error in outcomes if error is not None]
        # <<<
        if errors:
            reasons = "; ".join(str(error) for error in errors)
            raise RuntimeError(f"Reflection failed, so give your latest feedback again. {reasons}") from errors[0]
