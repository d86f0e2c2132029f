"""After lesson 11: what was learnt from feedback is in every prompt."""

from my_agent.agent import Agent
from my_agent.engine import Engine
from my_agent.facts import Facts
from my_agent.reflection import Rules
from my_agent.tasks import Tasks
from my_agent.toolbox import Toolbox

from helpers.course.building import Workshop
from helpers.course.scorecard import Story

from .stage_07 import open_memory


def make_agent(shop: Workshop, user_id: str) -> Agent:
    memory = open_memory(shop, user_id)
    extensions = [Tasks(memory), Facts(memory), Engine(memory), Rules(memory)]
    return Agent(memory, Toolbox(memory), extract_entities=False, extensions=extensions)


def tell(agent: Agent, story: Story) -> None:
    Rules(agent.memory).add(story.rule)
