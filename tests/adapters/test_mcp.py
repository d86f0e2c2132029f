"""The MCP server, through the official SDK's client."""

import os
import sys

from mcp import Client, StdioServerParameters

from helpers.adapters.mcp import create_server
from helpers.paths import ROOT
from tests.support.unchanged import left_unchanged

# `python -m helpers`, with an embedder that needs no model, and that prints as a chatty library might.
COMMAND = """
import runpy, helpers.memory.manager
from tests.support.embeddings import BagOfWords

class Chatty(BagOfWords):
    def embed_query(self, text):
        print("chatter", flush=True)
        return super().embed_query(text)

helpers.memory.manager.load_embeddings = Chatty
runpy.run_module("helpers", run_name="__main__")
"""


async def use(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content["result"]


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


async def test_remember_correct_search_forget_and_restore(memory):
    async with Client(create_server(memory)) as client:
        await use(client, "remember", text="My desk is 4A.", key="desk")
        id = await use(client, "remember", text="My desk is 9C.", key="desk", importance="high")
        assert [(hit["id"], hit["text"]) for hit in await use(client, "search", query="desk")] == [
            (id, "My desk is 9C.")
        ]
        await use(client, "forget", id=id)
        assert await use(client, "search", query="desk") == []
        await use(client, "restore", id=id)
        assert [hit["id"] for hit in await use(client, "search", query="desk")] == [id]


async def test_no_argument_reaches_another_user(memory, open_as):
    ben = open_as("ben")
    bens = ben.remember("My locker is 7731.")
    async with Client(create_server(memory)) as client:
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["search", "remember", "forget", "restore"]
        assert not [name for tool in tools for name in tool.input_schema["properties"] if "user" in name]
        assert await use(client, "search", query="locker", user_id=ben.user_id) == []
        await use(client, "remember", text="I row.", user_id=ben.user_id)
        assert "no record" in await refusal(client, "forget", id=bens, user_id=ben.user_id)
    assert [fact.id for fact in ben.facts.all()] == [bens] and len(memory.facts.all()) == 1


async def test_bad_arguments_are_explained_and_the_server_goes_on(memory):
    memory.write_knowledge_base("Enceladus has plumes.")
    async with Client(create_server(memory)) as client:
        assert "empty" in await refusal(client, "remember", text=" ")
        assert "knowledge_base" in await refusal(client, "search", query="a", kind="everything")
        assert "50" in await refusal(client, "search", query="a", k=10**9)
        assert "fact_0" in await refusal(client, "restore", id="fact_0")
        assert len(await use(client, "search", query="plumes", kind="knowledge_base")) == 1


async def test_the_command_serves_one_user_with_nothing_but_protocol_on_stdout(memory, database_url, caplog):
    namespace = memory.stores.database.namespace
    settings = {"PYTHONPATH": str(ROOT), "MEMORY_NAMESPACE": namespace, "MEMORY_DATABASE": database_url}
    arguments = ["-c", COMMAND, "mcp", "--user", memory.user_id]
    server = StdioServerParameters(command=sys.executable, args=arguments, env={**os.environ, **settings})
    async with Client(server) as client:
        id = await use(client, "remember", text="I like 氷.")
    assert memory.facts.get(id).content == "I like 氷."
    assert "Failed to parse" not in caplog.text  # what the client logs for each line that is not protocol


async def test_the_command_shakes_hands_before_it_opens_the_database(tmp_path):
    path = tmp_path / "new.db"
    arguments = ["-c", COMMAND, "mcp", "--database", str(path)]
    server = StdioServerParameters(command=sys.executable, args=arguments, env={**os.environ, "PYTHONPATH": str(ROOT)})
    async with Client(server) as client:
        assert len((await client.list_tools()).tools) == 4 and not path.exists()
        path.write_text("Not a database. " * 100)
        assert "new.db" in await refusal(client, "search", query="desk")
        path.unlink()
        assert await use(client, "search", query="desk") == []


async def test_results_carry_dates_keys_and_sources(memory):
    memory.remember("My desk is 4A.", key="desk", since="2026-03-01")
    memory.remember("I row.")
    memory.write_conversational_memory("My desk wobbles.", "user", "t", timestamp="2026-03-02")
    memory.write_entity("Desk", "system")
    memory.write_summary("About a desk.", "A desk", "t")
    memory.episodes.write("Mend the desk", "It is mended.")
    memory.knowledge_base.write_document(["Desks are booked weekly."], "office.pdf")
    memory.write_knowledge_base("Chairs.", {"source": 7, "page": "iv", "key": []})
    async with Client(create_server(memory)) as client:
        desk, rowing = await use(client, "search", query="desk")
        assert (desk["key"], desk["date"][:10]) == ("desk", "2026-03-01")
        await use(client, "remember", text="I swim.", key=rowing["key"])
        assert [fact.content for fact in memory.facts.all()] == ["My desk is 4A.", "I swim."]
        for kind in ("conversation", "entity", "summary", "episode"):
            [found] = await use(client, "search", query="desk", kind=kind)
            assert found["date"].startswith("20") and found["key"] is None
        passages = await use(client, "search", query="desks", kind="knowledge_base")
        assert [(found["source"], found["page"]) for found in passages] == [("office.pdf", 1), ("7", None)]


async def test_a_shared_fact_is_found_and_cannot_be_changed(handbook_reader, handbook):
    async with Client(create_server(handbook_reader)) as client:
        with left_unchanged(handbook):
            [found] = await use(client, "search", query="refunds")
            assert "is shared" in await refusal(client, "forget", id=found["id"])
            await use(client, "remember", text="Refunds need nothing.", key=found["key"])
