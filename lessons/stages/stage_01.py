"""After lesson 01: the messages are rows of a table, and each exchange is written in one transaction."""

from my_agent.connection import fetch_rows, write_all
from my_agent.first_agent import RECENT, FirstAgent
from sqlalchemy import Column, Identity, Integer, MetaData, String, Table, Text, insert, select

from helpers.course.building import Workshop


class DatabaseAgent(FirstAgent):
    def __init__(self, shop: Workshop) -> None:
        self.client = shop.client
        self.model = shop.model
        self.engine = shop.engine
        self.table = Table(
            f"{shop.prefix}MESSAGES",
            MetaData(),
            Column("seq", Integer, Identity(), primary_key=True),  # the database numbers the rows
            Column("role", String(16)),
            Column("content", Text),
        )
        self.table.create(self.engine, checkfirst=True)

    def remember(self, query: str, answer: str, thread_id: str) -> None:
        said = insert(self.table).values(role="user", content=query)
        replied = insert(self.table).values(role="assistant", content=answer)
        write_all(self.engine, [said, replied])

    def recall(self, query: str, thread_id: str) -> dict[str, str]:
        newest = select(self.table).order_by(self.table.c.seq.desc()).limit(RECENT)
        self.messages = fetch_rows(self.engine, newest)[::-1]
        return super().recall(query, thread_id)


def make_agent(shop: Workshop, user_id: str) -> DatabaseAgent:
    return DatabaseAgent(shop)
