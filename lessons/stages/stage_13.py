"""After lesson 13: the agent that `python -m my_agent` runs."""

from my_agent.app import Assistant, assemble

from helpers.course.building import Workshop

from .stage_07 import open_memory


def make_agent(shop: Workshop, user_id: str) -> Assistant:
    return assemble(open_memory(shop, user_id), window=4096)
