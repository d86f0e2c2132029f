"""Lesson 12: measuring the agent's answers, and ordering its prompt so that a server can cache it."""

from .agent import Agent


class CachingAgent(Agent):
    """An agent whose prompt starts with what does not change from turn to turn."""
