"""After lesson 07: the loop, with recall across threads, and tools that store, search and forget."""

from my_agent.agent import Agent
from my_agent.memory import MemoryManager
from my_agent.stores import StoreManager
from my_agent.toolbox import Toolbox

from helpers.course.building import Workshop
from helpers.course.scorecard import Story


def open_memory(shop: Workshop, user_id: str) -> MemoryManager:
    stores = StoreManager(shop.engine, shop.open_store, user_id, shop.prefix)
    return MemoryManager(stores, shop.client, shop.model)


def make_agent(shop: Workshop, user_id: str) -> Agent:
    memory = open_memory(shop, user_id)
    return Agent(memory, Toolbox(memory), extract_entities=False)


def tell(agent: Agent, story: Story) -> None:
    agent.forget_memory(story.forget)
