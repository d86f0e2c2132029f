"""The decision step, with which a small model plans its tool calls before it writes them."""

from .model import DecidingModel

__all__ = ["DecidingModel"]
