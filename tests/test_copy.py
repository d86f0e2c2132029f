"""A copy without the course works under another name, and a turn calls what the lessons teach."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import Agent, ChatModel, Reply, Toolbox, ToolCall, open_memory
from helpers.paths import PACKAGE
from tests.support.model_server import call

PROGRAM = '''
import json, sys
from langchain_core.embeddings import DeterministicFakeEmbedding
from my_memory import Agent, Toolbox, connect_llm, open_memory, register_common_tools

url, database, namespace, user = sys.argv[1:]
with open_memory(database, user, DeterministicFakeEmbedding(size=64), namespace=namespace) as memory:
    memory.write_knowledge_base("Kites fly best in a steady wind.", {"source": "notes"})
    llm = connect_llm(url, "small")
    toolbox = Toolbox(memory, llm)
    register_common_tools(toolbox, offline=True)

    @toolbox.register_tool
    def get_wind(city: str) -> str:
        """Get the wind in a city."""
        return f"12 knots in {city}"

    result = Agent(memory, llm, toolbox).call_agent("How is the wind in Oslo for kites?", "t")
    said = [message.content for message in memory.conversation.all("t")]
    entities = [entity.name for entity in memory.entities.all()]
    print(json.dumps([result.steps[0].result, result.sources[0].source, said, entities, "helpers" in sys.modules]))
    memory.forget_thread("t")
    assert memory.entities.all() == memory.tool_log.all() == memory.workflows.all() == []
    memory.stores.database.drop_tables()
'''


def test_a_copy_under_another_name_holds_a_turn_with_a_tool(tmp_path, model_server, database_url, namespace, user):
    shutil.copytree(PACKAGE, tmp_path / "my_memory", ignore=shutil.ignore_patterns("__pycache__", "course"))
    oslo = {"name": "Oslo", "type": "place", "description": "a city"}
    model_server.script(call("get_wind", city="Oslo"), "It blows 12 knots.", {"entities": [oslo]})

    command = [sys.executable, "-c", PROGRAM, f"{model_server.url}/v1", database_url, f"{namespace}_COPY", user("ana")]
    run = subprocess.run(command, env={**os.environ, "PYTHONPATH": ""}, capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
    said = ["How is the wind in Oslo for kites?", "It blows 12 knots."]
    assert json.loads(run.stdout) == ["12 knots in Oslo", "notes", said, ["Oslo"], False]


class CallsOneTool(ChatModel):
    def send(self, request):
        if request.schema:
            return Reply('{"entities": []}')
        if request.messages[-1]["role"] == "tool":
            return Reply("It is calm.")
        return Reply("", (ToolCall("call_1", "get_wind", '{"city": "Oslo"}'),))


def warm_agent(agent_type, memory, **options):
    memory.write_knowledge_base(["The wind in Oslo is weak.", "The sun is hot."])
    memory.write_entity("Oslo", "place", "a city")
    toolbox = Toolbox(memory)
    toolbox.register_tool(lambda city: "calm", name="get_wind", description="Get the wind in a city.")
    agent = agent_type(memory, CallsOneTool("instant", 8000), toolbox, **options)
    for query in ("Wind in Oslo?", "And the wind now?", "More wind?"):
        agent.call_agent(query, "t")
    return agent


@pytest.fixture
def entered(embeddings, tmp_path):
    """The file and the name of each function of the package that one turn enters."""
    functions = set()
    with open_memory(tmp_path / "ana.db", "ana", embeddings) as memory:
        agent = warm_agent(Agent, memory, tools_per_turn=5)  # so that the toolbox is searched
        sys.setprofile(lambda frame, *_: functions.add((Path(frame.f_code.co_filename), frame.f_code.co_name)))
        try:
            agent.call_agent("How is the wind in Oslo?", "t", timeout=None)
        finally:
            sys.setprofile(None)
    return {(path, name) for path, name in functions if path.is_relative_to(PACKAGE)}


def test_the_loop_calls_the_functions_that_the_lessons_teach(entered):
    reads = {"read_conversational_memory", "read_summary", "read_entity", "read_workflow", "read_knowledge_base"}
    writes = {"write_conversational_memory", "write_tool_log", "write_workflow"}
    others = {"read_toolbox", "call_openai_chat", "execute_tool"}
    assert reads | writes | others <= {name for _, name in entered}


def test_a_turn_with_one_tool_takes_under_seventy_five_statements(memory):
    if memory.stores.database.kind != "sqlite":
        pytest.skip("counts with SQLite's own trace")
    memory.remember("I like the wind in Oslo.")
    agent = warm_agent(Agent, memory)
    traced = []
    with memory.stores.database.engine.connect() as connection:  # the pool's only one
        connection.connection.dbapi_connection.set_trace_callback(traced.append)

    agent.call_agent("How is the wind in Oslo?", "t", timeout=None)

    # SQLite reports a statement again for each step of a trigger. BEGIN and COMMIT are counted.
    statements = [sql for sql, before in zip(traced, ["", *traced], strict=False) if sql != before and sql[:2] != "--"]
    assert 30 < len(statements) < 75
