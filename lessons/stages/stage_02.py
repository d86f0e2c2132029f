"""After lesson 02: each message has a user and a thread, and the prompt holds the whole of one thread."""

from my_agent.connection import write_all
from my_agent.first_agent import INSTRUCTIONS, FirstAgent
from my_agent.tables import conversation_table, create_table, recent_messages
from sqlalchemy import insert

from helpers.course.building import Workshop


class ThreadAgent(FirstAgent):
    def __init__(self, shop: Workshop, user_id: str) -> None:
        self.client = shop.client
        self.model = shop.model
        self.engine = shop.engine
        self.user_id = user_id
        self.table = create_table(self.engine, conversation_table(f"{shop.prefix}CONVERSATIONAL_MEMORY"))

    def remember(self, query: str, answer: str, thread_id: str) -> None:
        row = insert(self.table).values(user_id=self.user_id, thread_id=thread_id)
        write_all(self.engine, [row.values(role="user", content=query), row.values(role="assistant", content=answer)])

    def recall(self, query: str, thread_id: str) -> dict[str, str]:
        rows = recent_messages(self.engine, self.table, self.user_id, thread_id)
        conversation = "\n".join(f"{row['role']}: {row['content']}" for row in rows)
        found = self.look_up(query, thread_id)
        return {"instructions": INSTRUCTIONS, **found, "conversation": conversation, "request": query}

    def look_up(self, query: str, thread_id: str) -> dict[str, str]:
        """Return the parts of the prompt that come from a search. Lessons 03 to 06 each add one."""
        return {}


def make_agent(shop: Workshop, user_id: str) -> ThreadAgent:
    return ThreadAgent(shop, user_id)
