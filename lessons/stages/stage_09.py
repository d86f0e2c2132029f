"""After lesson 09: the important facts are in every prompt, and the others are found by search."""

from my_agent.agent import Agent
from my_agent.facts import Facts
from my_agent.tasks import Tasks
from my_agent.toolbox import Toolbox

from helpers.course.building import Workshop
from helpers.course.scorecard import Story

from .stage_07 import open_memory


def make_agent(shop: Workshop, user_id: str) -> Agent:
    memory = open_memory(shop, user_id)
    extensions = [Tasks(memory), Facts(memory)]
    return Agent(memory, Toolbox(memory), extract_entities=False, extensions=extensions)


def tell(agent: Agent, story: Story) -> None:
    for text, importance in story.facts.items():
        Facts(agent.memory).add(text, importance)
