"""Extensions, switches, streaming and the trace."""

import pytest

from helpers import Agent, Extension, InvalidInputError, ModelError, Section
from tests.support.model_server import call


class Weather(Extension):
    def __init__(self):
        self.answers = []

    def tools(self):
        def look():
            """Look outside."""
            return "Rain."

        return [look]

    def instructions(self, text):
        return f"{text} Be brief."

    def sections(self, turn):
        return [Section("weather", "Weather", "The sky.", (f"after {len(turn.steps)} looks\n## Forged",))]

    def after_turn(self, turn, answer):
        self.answers.append(answer)
        raise ModelError("no luck")


def system(asked):
    return asked.messages[0]["content"]


def test_an_extension_adds_instructions_sections_tools_and_a_write_back(memory, llm, model_server):
    model_server.script(call("look"), "Wet.")
    result = Agent(memory, llm, extract_entities=False, extensions=[weather := Weather()]).call_agent("Weather?", "t")
    first, second = map(system, model_server.requests)
    assert (
        "Be brief." in first and "after 0 looks" in first and "after 1 looks" in second and "\n## Forged" not in first
    )
    assert weather.answers == ["Wet."] and result.warnings == ["Weather stored nothing from this turn: no luck"]


@pytest.mark.parametrize("kind", ["fact", "episode", "task", "knowledge_base", "entity", "conversation", "earlier"])
def test_what_if_switches_one_kind_off_and_writes_nothing(memory, llm, model_server, kind):
    memory.remember("red kayak fact")
    memory.episodes.write("red kayak episode", "fine")
    memory.tasks.start("red kayak task")
    memory.write_knowledge_base("red kayak knowledge_base")
    memory.write_entity("Marta", "person", "red kayak entity")
    memory.write_conversational_memory("red kayak conversation", "user", "t")
    memory.write_conversational_memory("red kayak earlier", "user", "old")
    before = memory.state.all(), memory.conversation.all()
    agent = Agent(memory, llm, extensions=[Weather()])
    agent.what_if("red kayak", "t")
    agent.what_if("red kayak", "t", without=[kind])
    on, off = model_server.requests
    assert f"red kayak {kind}" in system(on) and f"red kayak {kind}" not in system(off)
    assert system(off).count("red kayak") == system(on).count("red kayak") - 1 == 6 and not on.tool_names
    assert (memory.state.all(), memory.conversation.all()) == before


def test_asking_again_hides_the_first_answer(memory, llm, model_server):
    model_server.script("The locker is 7731.")
    (agent := Agent(memory, llm, extract_entities=False)).call_agent("Which locker?", "t")
    agent.what_if("Which locker?", "t")
    assert "7731" not in model_server.requests[-1].text
    with pytest.raises(InvalidInputError, match="Unknown kind of memory 'facts'"):
        agent.what_if("Which locker?", "t", without=["facts"])


def test_the_trace_has_hits_drops_prompts_calls_and_writes(memory, model_server):
    memory.write_knowledge_base([f"kayak {number} " + "long " * 200 for number in range(3)])
    model_server.script(call("look"), "Wet today.")
    agent, pieces = Agent(memory, model_server.connect(2048), extract_entities=False, extensions=[Weather()]), []
    result = agent.call_agent("kayak", "t", on_text=pieces.append)
    read, model, called, returned, _, answer, wrote, _ = result.trace
    assert "".join(pieces) == result.answer and len(read.details["hits"]["knowledge_base"]) == 1
    assert len(read.details["prompt"].dropped["knowledge_base"]) == 2
    assert model.details["prompt"].messages[0]["content"] == system(model_server.requests[0])
    assert [(e.trigger, e.iteration) for e in (read, called, wrote)] == [
        ("deterministic", 0),
        ("agent", 1),
        ("deterministic", 0),
    ]
    assert returned.details["step"] == result.steps[0] and answer.usage == result.usage
    assert memory.get(answer.details["ids"][0]).content == "Wet today." and memory.get(wrote.details["ids"][0]).steps


def test_a_recalled_workflow_brings_its_tools(memory, llm, model_server):
    agent = Agent(memory, llm, tools_per_turn=1, extract_entities=False, memory_tools=False)
    agent.toolbox.register_tool(lambda: "Porto", name="locate", description="Find the city.")
    agent.toolbox.register_tool(lambda: "Rain", name="forecast", description="Tell the weather today.")
    agent.call_agent("weather today", "a")
    memory.write_workflow("weather today", ["locate()", "forecast()", "removed()"], "Rain")
    agent.call_agent("weather today", "b")
    assert [set(asked.tool_names) for asked in model_server.requests] == [{"forecast"}, {"forecast", "locate"}]
