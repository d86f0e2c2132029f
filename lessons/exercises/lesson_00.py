"""Checks, hints and solutions for lesson 00. Try the exercises before you read on."""

import json
from collections.abc import Callable
from pathlib import Path
from random import Random
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

from helpers import estimate_tokens
from helpers.course.building import solution
from helpers.course.exercises import Case, Exercise
from helpers.course.exercises.limits import AtLeast, AtMost

FirstAgent = solution("first_agent").FirstAgent

HELLO = [{"role": "user", "content": "I keep bees."}, {"role": "assistant", "content": "How nice!"}]
SENTENCES = ["I keep bees.", "Tomás says “olá”.", "我喜欢月亮。", 'It\'s "fine".', "Two\nlines", " Hello. "]


def some_messages(random: Random, most: int = 3) -> list[dict]:
    roles = ["user", "assistant"] * random.randint(0, most)
    return [{"role": role, "content": f"{random.choice(SENTENCES)} {random.randrange(100)}"} for role in roles]


def agent_with(messages: list[dict], path: Path | None = None) -> Any:
    """Return an agent that has these messages, whatever its `__init__` does."""
    agent = object.__new__(FirstAgent)
    agent.messages = messages
    agent.path = path
    return agent


# FirstAgent.remember


def remember_without_saving(self: Any, query: str, answer: str, thread_id: str) -> None:
    self.messages += [{"role": "user", "content": query}, {"role": "assistant", "content": answer}]


def remember_only_the_newest(self: Any, query: str, answer: str, thread_id: str) -> None:
    remember_without_saving(self, query, answer, thread_id)
    self.path.write_text(json.dumps(self.messages[-2:]), encoding="utf-8")


def remember_as_python_text(self: Any, query: str, answer: str, thread_id: str) -> None:
    remember_without_saving(self, query, answer, thread_id)
    self.path.write_text(str(self.messages), encoding="utf-8")


def remember_with_open(self: Any, query: str, answer: str, thread_id: str) -> None:
    remember_without_saving(self, query, answer, thread_id)
    with self.path.open("w", encoding="utf-8") as file:
        json.dump(self.messages, file, indent=2, ensure_ascii=False)


def file_afterwards(answer: Callable, earlier: list[dict], query: str, reply: str) -> list[dict] | str:
    with TemporaryDirectory() as folder:
        agent = agent_with(earlier, Path(folder, "messages.json"))
        if earlier:
            agent.path.write_text(json.dumps(earlier), encoding="utf-8")
        answer(agent, query, reply, "chat")
        if not agent.path.exists():
            return "There is no file at self.path."
        try:
            saved = json.loads(agent.path.read_text(encoding="utf-8"))
        except ValueError:
            return "The file does not hold one list as JSON. json.dumps makes that text."
    return saved if saved == agent.messages else "The file and self.messages must hold the same list."


REMEMBER = Exercise(
    solution=FirstAgent.remember,
    wrong=[remember_only_the_newest, remember_without_saving, remember_as_python_text],
    also_right=[remember_with_open],
    observe=file_afterwards,
    generate=lambda random: (some_messages(random), random.choice(SENTENCES), random.choice(SENTENCES)),
    hint='Append {"role": "user", "content": query} to self.messages, and then a dict like it for the "assistant". '
    "Pass json.dumps(self.messages) to self.path.write_text.",
    cases=[
        Case([], "I keep bees.", "How nice!", expect=HELLO, why="what the file holds afterwards"),
        Case(HELLO, "I keep bees.", "How nice!", expect=HELLO + HELLO, why="the earlier messages are kept"),
    ],
)


# FirstAgent.__init__


def init_always_empty(self: Any, client: Any, model: str, path: Path) -> None:
    FirstAgent.__init__(self, client, model, path)
    self.messages = []


def init_needing_a_file(self: Any, client: Any, model: str, path: Path) -> None:
    FirstAgent.__init__(self, client, model, path)
    self.messages = json.loads(path.read_text(encoding="utf-8"))


def init_catching_the_error(self: Any, client: Any, model: str, path: Path) -> None:
    try:
        init_needing_a_file(self, client, model, path)
    except FileNotFoundError:
        self.messages = []


def messages_at_the_start(answer: Callable, in_the_file: list[dict] | None) -> list[dict]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "messages.json")
        if in_the_file is not None:
            path.write_text(json.dumps(in_the_file), encoding="utf-8")
        agent = object.__new__(FirstAgent)
        answer(agent, "client", "model", path)
    assert (agent.client, agent.model, agent.path) == ("client", "model", path), "Keep the first three lines."
    return agent.messages


INIT = Exercise(
    solution=FirstAgent.__init__,
    wrong=[init_always_empty, init_needing_a_file],
    also_right=[init_catching_the_error],
    observe=messages_at_the_start,
    generate=lambda random: (some_messages(random, most=8),),
    hint="Start with self.messages = []. Then, if path.exists(), replace it with json.loads(path.read_text()).",
    cases=[
        Case(HELLO, expect=HELLO, why="self.messages after a restart"),
        Case(None, expect=[], why="the first start, with no file"),
    ],
)


# FirstAgent.recall


def recall_everything(self: Any, query: str, thread_id: str) -> dict[str, str]:
    lines = [f"{message['role']}: {message['content']}" for message in self.messages]
    return FirstAgent.recall(self, query, thread_id) | {"conversation": "\n".join(lines)}


def recall_the_oldest(self: Any, query: str, thread_id: str) -> dict[str, str]:
    return FirstAgent.recall(agent_with(self.messages[:10]), query, thread_id)


def recall_and_discard(self: Any, query: str, thread_id: str) -> dict[str, str]:
    self.messages = self.messages[-10:]
    return FirstAgent.recall(self, query, thread_id)


def conversation_recalled(answer: Callable, messages: list[dict]) -> str:
    agent = agent_with(list(messages))
    parts = answer(agent, "Hello?", "chat")
    if agent.messages != messages:
        return "Leave self.messages as it is. The older messages stay stored."
    ours = FirstAgent.recall(agent, "Hello?", "chat")
    if list((parts | {"conversation": ours["conversation"]}).items()) != list(ours.items()):
        return "Keep the last line as the lesson gave it."
    return parts["conversation"]


RECALL = Exercise(
    solution=FirstAgent.recall,
    wrong=[recall_everything, recall_the_oldest, recall_and_discard],
    observe=conversation_recalled,
    generate=lambda random: (some_messages(random, most=8),),
    hint="self.messages[-RECENT:] is the newest RECENT. Make a list with a string for each one: "
    'message["role"] + ": " + message["content"].',
    cases=[
        Case(HELLO, expect="user: I keep bees.\nassistant: How nice!", why="the conversation, as text"),
        Case([], expect="", why="no messages yet"),
        Case(
            [{"role": "user", "content": letter} for letter in "abcdefghijkl"],
            expect="\n".join(f"user: {letter}" for letter in "cdefghijkl"),
            why="only the newest ten of twelve",
        ),
    ],
)


# Which messages to send


def pick_messages(messages: list[dict]) -> list[dict]:
    older = messages[:-6]
    return older[:1] + messages[-6:]  # the introduction, and the last three exchanges


def pick_the_newest_eight(messages: list[dict]) -> list[dict]:
    return messages[-8:]


def pick_everything(messages: list[dict]) -> list[dict]:
    return messages


def pick_the_users_own(messages: list[dict]) -> list[dict]:
    return [message for message in messages if message["role"] == "user"]


def pick_both_ends(messages: list[dict]) -> list[dict]:
    return messages[:2] + messages[-6:]


def made_up_chat(random: Random) -> list[dict]:
    """Return 20 to 40 exchanges. Only the place and the length of a message matter here."""
    messages = []
    for number in range(random.randint(20, 40)):
        messages.append({"role": "user", "content": f"Message {number}:" + " bla" * random.randint(7, 17)})
        messages.append({"role": "assistant", "content": f"Answer {number}:" + " bla" * random.randint(37, 77)})
    return messages


def needed_by_ten_questions(chat: list[dict], random: Random) -> list[dict]:
    return [*random.choices(chat[-6:], k=7), chat[0], chat[0], random.choice(chat[::2])]


SERVED = "questions in 100 whose message is sent"
TOKENS = "tokens in a prompt, on average"


def on_twenty_chats(answer: Callable, measure: str) -> int | str:
    random = Random(0)
    served = []
    tokens = []
    for _ in range(20):
        chat = made_up_chat(random)
        picked = answer(list(chat))
        if not isinstance(picked, list) or any(message not in chat for message in picked):
            return "Return a list of some of the messages, unchanged."
        served += [message in picked for message in needed_by_ten_questions(chat, random)]
        tokens.append(sum(estimate_tokens(message["content"]) for message in picked))
    return round(100 * mean(served) if measure == SERVED else mean(tokens))


PICK_MESSAGES = Exercise(
    solution=pick_messages,
    wrong=[pick_the_newest_eight, pick_everything, pick_the_users_own],
    also_right=[pick_both_ends],
    observe=on_twenty_chats,
    hint="The newest messages alone serve about 70 questions in 100. Which one old message is needed most often? "
    "Two slices of a list can be joined with +.",
    cases=[
        Case(SERVED, expect=AtLeast(85), why="the model can answer"),
        Case(TOKENS, expect=AtMost(350), why="the prompt is small"),
    ],
)

PIECES = [REMEMBER, INIT, RECALL]
EXERCISES = [PICK_MESSAGES]
