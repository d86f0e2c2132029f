"""The student's agent after any lesson, and the scorecard that measures it with no model. See docs/contributing.md."""

from .agents import agent_after, scratch_shop
from .card import scorecard
from .scoring import WINDOW, score, story_agent
from .story import Story
from .words import try_words

__all__ = ["WINDOW", "Story", "agent_after", "score", "scorecard", "scratch_shop", "story_agent", "try_words"]
