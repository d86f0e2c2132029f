"""After lesson 06: a thread that fills the window is compacted, and the prompt holds the labels of its summaries."""

from my_agent.context import COMPACT_AT, calculate_context_usage, read_summary, summarize_conversation, write_summary

from helpers.course.building import Workshop
from helpers.course.scorecard import WINDOW, Story

from .stage_05 import ToolAgent


class CompactingAgent(ToolAgent):
    window = WINDOW

    def look_up(self, query: str, thread_id: str) -> dict[str, str]:
        return {**super().look_up(query, thread_id), "summary": read_summary(self.memory, query, thread_id)}

    def make_room(self, query: str, thread_id: str) -> str | None:
        """Compact the thread if the prompt would be too full, and return the summary's id."""
        if calculate_context_usage(self.recall(query, thread_id), self.window) < COMPACT_AT:
            return None
        return summarize_conversation(self.memory, thread_id, keep_last=2)

    def call_agent(self, query: str, thread_id: str = "chat") -> str:
        self.make_room(query, thread_id)
        return super().call_agent(query, thread_id)


def make_agent(shop: Workshop, user_id: str) -> CompactingAgent:
    return CompactingAgent(shop, user_id)


def tell(agent: CompactingAgent, story: Story) -> None:
    rows = agent.memory.read_conversational_memory(story.long_thread)
    write_summary(agent.memory, story.summary, story.long_thread, rows[:-2])
