"""After lesson 05: the model is offered the three tools that suit a request, and may use them once."""

import json

from my_agent.toolbox import Toolbox, run_call
from openai import omit

from helpers.course.building import Workshop
from helpers.course.scorecard import Story

from .stage_04 import ReadingAgent


class ToolAgent(ReadingAgent):
    def __init__(self, shop: Workshop, user_id: str) -> None:
        super().__init__(shop, user_id)
        self.toolbox = Toolbox(self.memory)

    def look_up(self, query: str, thread_id: str) -> dict[str, str]:
        return {"toolbox": json.dumps(self.toolbox.retrieve(query)), **super().look_up(query, thread_id)}

    def call_agent(self, query: str, thread_id: str = "chat") -> str:
        parts = self.recall(query, thread_id)
        tools = json.loads(parts.pop("toolbox"))
        request = parts.pop("request")
        background = "\n\n".join(text for text in parts.values() if text)
        messages = [{"role": "system", "content": background}, {"role": "user", "content": request}]
        reply = self.memory.ask(messages, tools=tools or omit)
        if reply.tool_calls:
            messages.append(reply)
            for call in reply.tool_calls:
                result = run_call(self.toolbox.tools, call.function.name, call.function.arguments)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
            reply = self.memory.ask(messages)  # with no tools, so that it must answer
        self.remember(query, reply.content, thread_id)
        return reply.content


def make_agent(shop: Workshop, user_id: str) -> ToolAgent:
    return ToolAgent(shop, user_id)


def tell(agent: ToolAgent, story: Story) -> None:
    for tool in story.tools:
        agent.toolbox.register_tool(tool)
