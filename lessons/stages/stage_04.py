"""After lesson 04: a `MemoryManager` reads documents and entities into the prompt."""

from my_agent.memory import MemoryManager

from helpers.course.building import Workshop
from helpers.course.scorecard import Story

from .stage_03 import SearchingAgent


class ReadingAgent(SearchingAgent):
    def __init__(self, shop: Workshop, user_id: str) -> None:
        super().__init__(shop, user_id)
        self.memory = MemoryManager(self.stores, shop.client, shop.model)

    def look_up(self, query: str, thread_id: str) -> dict[str, str]:
        return {
            "entity": self.memory.read_entity(query),
            "knowledge_base": self.memory.read_knowledge_base(query),
            **super().look_up(query, thread_id),
        }


def make_agent(shop: Workshop, user_id: str) -> ReadingAgent:
    return ReadingAgent(shop, user_id)


def tell(agent: ReadingAgent, story: Story) -> None:
    agent.memory.write_knowledge_base(story.guide, "lab guide")
