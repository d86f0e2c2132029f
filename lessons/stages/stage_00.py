"""After lesson 00: every message is in one file."""

from my_agent.first_agent import FirstAgent

from helpers.course.building import Workshop


def make_agent(shop: Workshop, user_id: str) -> FirstAgent:
    return FirstAgent(shop.client, shop.model, shop.folder / "messages.json")
