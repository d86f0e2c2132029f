"""Lesson 00: a whole agent with memory. It keeps every message in a file, and shows the model the newest ones."""

import json
from pathlib import Path

from openai import OpenAI

INSTRUCTIONS = "You are an assistant. Your conversation so far is below. Reply to the user in one sentence."
RECENT = 10  # how many messages go in the prompt


class FirstAgent:
    """It keeps one conversation, so it makes no use of `thread_id` yet. Lesson 02 does."""

    def __init__(self, client: OpenAI, model: str, path: Path) -> None:
        self.client = client
        self.model = model
        self.path = path
        # >>> Set self.messages to the list that the JSON file holds, or to an empty list if there is no file yet.
        self.messages = []
        if path.exists():
            self.messages = json.loads(path.read_text(encoding="utf-8"))
        # <<<

    def remember(self, query: str, answer: str, thread_id: str) -> None:
        """Store the user's message and the answer."""
        # >>> Afterwards self.messages ends with these two messages, and the file holds the whole list as JSON.
        self.messages.append({"role": "user", "content": query})
        self.messages.append({"role": "assistant", "content": answer})
        self.path.write_text(json.dumps(self.messages), encoding="utf-8")
        # <<<

    def recall(self, query: str, thread_id: str) -> dict[str, str]:
        """Return the parts of the prompt, in the order in which the model reads them."""
        # >>> Make `lines`: the newest RECENT messages, oldest first, each as a string such as "user: Hello."
        lines = [f"{message['role']}: {message['content']}" for message in self.messages[-RECENT:]]
        # <<<
        return {"instructions": INSTRUCTIONS, "conversation": "\n".join(lines), "request": query}

    def call_agent(self, query: str, thread_id: str = "chat") -> str:
        """Hold one turn: read memory, ask the model, write memory, and return the answer."""
        parts = self.recall(query, thread_id)
        request = parts.pop("request")
        background = "\n\n".join(text for text in parts.values() if text)
        messages = [{"role": "system", "content": background}, {"role": "user", "content": request}]
        response = self.client.chat.completions.create(model=self.model, messages=messages)
        answer = response.choices[0].message.content
        self.remember(query, answer, thread_id)
        return answer
