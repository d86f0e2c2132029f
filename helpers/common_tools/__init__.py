"""Registering the common tools."""

from ..agent.memory_tools import MEMORY_EXAMPLES, memory_tools
from ..agent.toolbox import Toolbox
from ..papers.tools import PAPER_EXAMPLES, paper_tools
from ..settings import load_settings
from .clock import clock_tools
from .web import web_tools

EXAMPLES = {
    **PAPER_EXAMPLES,
    **MEMORY_EXAMPLES,
    "get_current_time": ["Which day is it?", "Could you check the time?"],
    "search_web": ["Who won last night's match?", "Could you check the latest news on this?"],
}


def register_common_tools(toolbox: Toolbox, *, offline: bool | None = None, augment: bool = False) -> list[str]:
    """Register the paper, clock and memory tools, and web search if `TAVILY_API_KEY` is set. Returns their names.

    With `offline` (by default `MEMORY_OFFLINE`) no tool uses the network, and papers come from the sample catalogue.
    """
    settings = load_settings()
    memory = toolbox.memory
    offline = settings.offline if offline is None else offline
    functions = [*paper_tools(memory, settings, offline), *clock_tools(memory), *memory_tools(memory)]
    if not offline:
        functions += web_tools(memory, settings)
    for function in functions:
        toolbox.register_tool(function, augment=augment, examples=EXAMPLES.get(function.__name__, ()))
    return [function.__name__ for function in functions]
