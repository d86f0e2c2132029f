"""After lesson 13: the agent that `python -m my_agent` runs."""

from .stage_12 import make_agent

__all__ = ["make_agent"]
