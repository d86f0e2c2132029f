"""Lesson 12: measuring the agent's answers, and ordering its prompt so that a server can cache it."""

import random
from collections.abc import Sequence
from statistics import fmean

from .agent import CANDIDATES, MEMORY_TOOLS, Agent, join
from .extension import MOST
from .memory import MIN_SCORE, Json, MemoryManager, few_shot, object_schema
from .toolbox import schema_of

DRAWS = 1000  # test sets that the bootstrap draws
TEST_THREAD = "test"  # nothing is ever stored in it

# In both of the judge's replies, the evidence comes before the verdict, so that the verdict can follow from it.
DECLINE_INSTRUCTION = 'Copy the answer that the reply gives, true or not, or write "none". Then give your verdict.'
DECLINE_EXAMPLES = {
    "Question: Where is my bike?\nReply: You left it in the shed.": {"answer": "the shed", "verdict": "answers"},
    "Question: Who is Ines?\nReply: Sorry, I have no record of her.": {"answer": "none", "verdict": "does not know"},
    "Question: Which tea did you pick?\nReply: I picked Assam.": {"answer": "Assam", "verdict": "answers"},
}
TEXT = {"type": "string"}
DECLINE_SCHEMA = object_schema(answer=TEXT, verdict={"type": "string", "enum": ["answers", "does not know"]})
AGREE_INSTRUCTION = 'Copy the words of the reply that match the key, or write "none". Then give your verdict.'
AGREE_EXAMPLES = {
    "Reply: Ines is your aunt, who sings.\nKey: aunt": {"match": "your aunt", "verdict": "agrees"},
    "Reply: Your bike is in the hall.\nKey: shed": {"match": "none", "verdict": "differs"},
    "Reply: You booked a dozen seats, in row F.\nKey: 12": {"match": "a dozen", "verdict": "agrees"},
}
AGREE_SCHEMA = object_schema(match=TEXT, verdict={"type": "string", "enum": ["agrees", "differs"]})

STEADY = ("instructions", "standing", "summary")  # these seldom change from one turn to the next
RECALLED = ("entity", "workflow", "knowledge_base", "recalled", "personal")  # these are searched for each request
FEW_TOOLS = 8  # up to this many of your own tools are all offered, with no search


def error_bar(marks: Sequence[float]) -> tuple[float, float]:
    """Return the lowest and the highest mean that other test sets of this size would probably give."""
    if not marks:
        raise ValueError("An error bar needs at least one mark. Ask some questions first.")
    rng = random.Random(0)
    # >>> Draw DRAWS new test sets from the marks with `rng`, each as large as the real one.
    # >>> Return the two ends of the range that holds the middle 95% of their means. `fmean` is imported.
    means = sorted(fmean(rng.choices(marks, k=len(marks))) for _ in range(DRAWS))
    outside = round(0.025 * DRAWS)
    return means[outside], means[-1 - outside]
    # <<<


def trace(agent: Agent, question: str, evidence: str) -> str:
    """Say whether the words that answer a question reach the prompt, or else at which step they are lost."""
    if any(evidence in text for name, text in agent.recall(question, TEST_THREAD).items() if name != "request"):
        return "in the prompt"
    hits = agent.memory.stores.search("personal", question, MOST)
    if not any(evidence in hit.text for hit in hits):
        return "not stored"
    if not any(evidence in hit.text for hit in hits[:CANDIDATES] if hit.score >= MIN_SCORE):
        return "not found"
    return "over budget"


def reply_to(agent: Agent, question: str) -> str:
    """Return the agent's reply in a new thread. It gets no tools and stores nothing, so its memory stays the same."""
    for extension in agent.extensions:
        extension.prepare(question)
    messages = agent.arrange(agent.recall(question, TEST_THREAD), TEST_THREAD)
    return agent.memory.ask(messages).content or ""


class Judge:
    """Has a model answer two narrow questions about a reply."""

    def __init__(self, memory: MemoryManager) -> None:
        self.memory = memory

    def declines(self, question: str, reply: str) -> bool:
        """Say whether the reply gives no answer to the question."""
        messages = few_shot(DECLINE_INSTRUCTION, DECLINE_EXAMPLES, f"Question: {question}\nReply: {reply}")
        return self.memory.ask_for_json(messages, DECLINE_SCHEMA)["verdict"] == "does not know"

    def agrees(self, known: str, reply: str) -> bool:
        """Say whether the reply has the known answer, in any words."""
        messages = few_shot(AGREE_INSTRUCTION, AGREE_EXAMPLES, f"Reply: {reply}\nKey: {known}")
        return self.memory.ask_for_json(messages, AGREE_SCHEMA)["verdict"] == "agrees"

    def mark(self, question: str, known: str | None, reply: str) -> str:
        """Return "right", "wrong", "declined" or "invented". `known` is None if the question has no answer."""
        # >>> With no known answer, to decline is "right", and anything else is "invented". With one, a reply is
        # >>> "declined", "right" or "wrong". One that declines is never right, even if it mentions the answer.
        # >>> You have self.declines(question, reply) and self.agrees(known, reply). Each costs a model call, so make
        # >>> none that cannot change the mark.
        declined = self.declines(question, reply)
        if known is None:
            return "right" if declined else "invented"
        if declined:
            return "declined"
        return "right" if self.agrees(known, reply) else "wrong"
        # <<<


def cacheable_messages(parts: dict[str, str], history: list[Json]) -> list[Json]:
    """Return messages that start as the previous turn's did, whatever was recalled for this request."""
    # >>> Send the STEADY parts, the history, the RECALLED parts and the request, in that order. Only the first
    # >>> message may be a system message, and no two user messages may be neighbours. Within a message, use `join`.
    messages = [{"role": "system", "content": join(parts[name] for name in STEADY)}]
    messages += [{"role": row["role"], "content": row["content"]} for row in history]
    messages.append({"role": "user", "content": join(parts[name] for name in (*RECALLED, "request"))})
    return messages
    # <<<


def cacheable_tools(chosen: list[Json], own: list[Json]) -> list[Json]:
    """Return the schemas to offer. `chosen` has lesson 07's choice, and `own` has every tool that you registered."""
    # >>> Offer every chosen tool, and each only once. If `own` has FEW_TOOLS at most, the list must not depend on
    # >>> which of them were chosen. If it has more, add none. The same tools must always come in the same order.
    # >>> A schema's name is schema["function"]["name"].
    offered = chosen + own if len(own) <= FEW_TOOLS else chosen
    by_name = {schema["function"]["name"]: schema for schema in offered}
    return [by_name[name] for name in sorted(by_name)]
    # <<<


class CachingAgent(Agent):
    """An agent whose prompt starts with what does not change from turn to turn."""

    def recall(self, query: str, thread_id: str) -> dict[str, str]:
        parts = super().recall(query, thread_id)
        order = (*STEADY, "toolbox", "conversation", *RECALLED, "request")  # a server puts tools before the history
        return {name: parts[name] for name in order}

    def arrange(self, parts: dict[str, str], thread_id: str) -> list[Json]:
        return cacheable_messages(parts, self.memory.read_conversational_memory(thread_id))

    def choose_tools(self, query: str, has_summary: bool) -> list[Json]:
        built_in = {*MEMORY_TOOLS, *(tool.__name__ for tool in self.extension_tools)}
        own = [schema_of(tool) for name, tool in self.toolbox.tools.items() if name not in built_in]
        return cacheable_tools(super().choose_tools(query, has_summary), own)
