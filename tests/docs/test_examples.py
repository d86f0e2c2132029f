"""Every Python example in the manual runs. Loopback servers stand in for the models, through the usual settings."""

import runpy
from contextlib import ExitStack

import pytest

from helpers import MemoryManager
from helpers.paths import ROOT
from tests.support.docs import EXAMPLE, PAGES, run_examples
from tests.support.embeddings import BagOfWords
from tests.support.loopback import LoopbackServer, Response

WITH_EXAMPLES = [path for path in PAGES if EXAMPLE.search(path.read_text(encoding="utf-8"))]
TOOL_USE = {"type": "tool_use", "id": "toolu_1", "name": "add", "input": {"a": 19, "b": 23}}


def simplest_value(schema):
    """A value that follows a JSON Schema."""
    if "enum" in schema:
        return schema["enum"][0]
    if "properties" in schema:
        return {name: simplest_value(field) for name, field in schema["properties"].items()}
    if schema.get("type") == "array":
        return ["Something"] if schema["items"].get("type") == "string" else []
    return {"boolean": False, "integer": 0, "number": 0}.get(schema.get("type"), "Something")


def embeddings_api(received):
    vectors = BagOfWords().embed_documents(received.body["input"])
    return Response({"data": [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]})


@pytest.fixture
def anthropic_server():
    """Anthropic's Messages API, for the example adapter: a tool call, an answer, and then what was learnt."""
    replies = [TOOL_USE, {"type": "text", "text": "It is 42."}, {"type": "text", "text": '{"entities": []}'}]

    def messages_api(received):
        usage = {"input_tokens": 5, "output_tokens": 2}
        return Response({"type": "message", "role": "assistant", "content": [replies.pop(0)], "usage": usage})

    with LoopbackServer(messages_api) as server:
        yield server


@pytest.fixture
def run(model_server, anthropic_server, monkeypatch, tmp_path):
    """`run(path)` runs a page's examples, and returns the names that they define."""
    model_server.default = lambda asked: simplest_value(asked.schema) if asked.schema else "OK"
    with LoopbackServer(embeddings_api) as embedding_server, ExitStack() as memories:
        monkeypatch.setenv("OPENAI_BASE_URL", model_server.base_url)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", anthropic_server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
        monkeypatch.setenv("MEMORY_EMBEDDING_BASE_URL", f"{embedding_server.url}/v1")
        monkeypatch.setenv("MEMORY_EMBEDDING_MODEL", "bag-of-words")
        monkeypatch.setenv("MEMORY_PROGRESS", str(tmp_path / "progress"))

        def run(path):
            names = run_examples(path)
            for value in names.values():
                if isinstance(value, MemoryManager):
                    memories.callback(value.close)
            return names

        yield run


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: path.name)
def test_the_examples_run(path, run):
    run(path)


def test_a_wrong_example_fails_at_its_line(run, tmp_path):
    path = tmp_path / "page.md"
    path.write_text("# Title\n\n```python\nx = 1\n```\n\nProse.\n\n```python\nassert x == 2\n```\n", encoding="utf-8")
    with pytest.raises(AssertionError) as caught:
        run(path)
    assert caught.traceback[-1].lineno + 1 == 10


def test_the_examples_on_kinds_of_memory_do_what_the_page_says(run, model_server):
    def reply(asked):
        found = simplest_value(asked.schema) if asked.schema else "OK"
        return {"facts": ["My seminar is on Tuesdays."]} if "quote" in str(asked.schema) else found

    model_server.default = reply
    names = run(ROOT / "docs" / "kinds.md")
    assert "peanuts" in names["known"]
    assert len(list(names["store"].path.glob("*.md"))) == 1
    with names["open_memory"]("ana.db", "ana") as memory:
        assert "My seminar is on Tuesdays." in [fact.content for fact in memory.facts.all()]


def test_the_adapter_for_anthropic_holds_a_turn_with_a_tool(run, anthropic_server):
    result = runpy.run_path(str(ROOT / "examples" / "claude_adapter.py"))["result"]
    assert (result.answer, result.warnings, result.usage.total_tokens) == ("It is 42.", [], 21)
    first, second, third = (received.body for received in anthropic_server.received)
    [add] = [tool for tool in first["tools"] if tool["name"] == "add"]
    assert add["input_schema"]["required"] == ["a", "b"]
    assert second["messages"][1:] == [
        {"role": "assistant", "content": [TOOL_USE]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_1", "content": "42"}]},
    ]
    assert "schema" in third["system"]
