"""After lesson 08: the open task and its notes are in every prompt."""

from my_agent.agent import Agent
from my_agent.tasks import Tasks
from my_agent.toolbox import Toolbox

from helpers.course.building import Workshop
from helpers.course.scorecard import Story

from .stage_07 import open_memory


def make_agent(shop: Workshop, user_id: str) -> Agent:
    memory = open_memory(shop, user_id)
    extensions = [Tasks(memory)]
    return Agent(memory, Toolbox(memory), extract_entities=False, extensions=extensions)


def tell(agent: Agent, story: Story) -> None:
    tasks = Tasks(agent.memory)
    tasks.start_task(story.task)
    for note in story.notes:
        tasks.add_note(note)
