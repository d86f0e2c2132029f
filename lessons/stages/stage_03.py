"""After lesson 03: the user's messages are also vectors, and the three nearest to a request go in the prompt."""

from my_agent.stores import StoreManager

from helpers.course.building import Workshop

from .stage_02 import ThreadAgent


class SearchingAgent(ThreadAgent):
    def __init__(self, shop: Workshop, user_id: str) -> None:
        super().__init__(shop, user_id)
        self.stores = StoreManager(shop.engine, shop.open_store, user_id, shop.prefix)

    def remember(self, query: str, answer: str, thread_id: str) -> None:
        super().remember(query, answer, thread_id)
        self.stores.add("personal", query, query)

    def look_up(self, query: str, thread_id: str) -> dict[str, str]:
        hits = self.stores.search("personal", query, k=3)
        return {"personal": "\n".join(f"The user once said: {hit.text}" for hit in hits)}


def make_agent(shop: Workshop, user_id: str) -> SearchingAgent:
    return SearchingAgent(shop, user_id)
