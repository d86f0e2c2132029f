"""The shortest way to an agent: everything from the settings."""

from .agent.full import Agent
from .agent.toolbox import Toolbox
from .agent.turn import AgentResult
from .common_tools import register_common_tools
from .course.models.connect import connect_llm
from .memory.full import open_memory
from .views import show_progress


def call_agent(query: str, thread_id: str, max_iterations: int = 10) -> AgentResult:
    """Ask an agent with the configured database and model, and the common tools. Progress is printed."""
    with open_memory() as memory:
        llm = connect_llm()
        toolbox = Toolbox(memory, llm)
        register_common_tools(toolbox)
        return Agent(memory, llm, toolbox, on_event=show_progress).call_agent(query, thread_id, max_iterations)
