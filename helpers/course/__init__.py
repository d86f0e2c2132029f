"""What the course needs beside the library: commands, exercises, recordings and the set-up of a lesson."""

from .lessons import lesson_folder, lesson_memory
from .models.client import last_decision, model_name, openai_client, replies_of
from .models.connect import lesson_llm

__all__ = [
    "last_decision",
    "lesson_folder",
    "lesson_llm",
    "lesson_memory",
    "model_name",
    "openai_client",
    "replies_of",
]
