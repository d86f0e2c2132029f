"""After lesson 12: the prompt starts with what a server can cache."""

from my_agent.engine import Engine
from my_agent.facts import Facts
from my_agent.measuring import CachingAgent
from my_agent.reflection import Rules
from my_agent.tasks import Tasks
from my_agent.toolbox import Toolbox

from helpers.course.building import Workshop

from .stage_07 import open_memory


def make_agent(shop: Workshop, user_id: str) -> CachingAgent:
    memory = open_memory(shop, user_id)
    extensions = [Tasks(memory), Facts(memory), Engine(memory), Rules(memory)]
    return CachingAgent(memory, Toolbox(memory), extract_entities=False, extensions=extensions)
