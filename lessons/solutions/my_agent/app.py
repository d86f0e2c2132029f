"""Lesson 13: the whole agent, put together from its parts."""
