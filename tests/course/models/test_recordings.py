"""Recording a model's replies, and replaying them."""

from dataclasses import replace

import pytest

from helpers import Agent, ModelError
from helpers.course.models.recordings import RecordedModel
from helpers.stamps import PinnedStamps
from tests.contract.records import schema
from tests.support.model_server import Say, call


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "recordings"


def test_a_recorded_reply_is_replayed_and_marked(llm, model_server, folder):
    model_server.script(Say("Olá", (("weather", "{}"),), cut_off=True))
    live = RecordedModel(llm, folder, "record").chat("Rain?")
    replayed = RecordedModel(llm, folder, "replay-only").chat("Rain?")
    assert not live.replayed and replayed == replace(live, replayed=True)
    assert str(replayed).startswith("[replayed]") and len(model_server.requests) == 1


@pytest.mark.parametrize(
    "change", [{"messages": "Rain? "}, {"tools": [schema("a", "b")]}, {"schema": {"type": "object"}}, {"max_tokens": 9}]
)
def test_any_change_to_the_request_misses(llm, folder, change):
    RecordedModel(llm, folder, "record").chat("Rain?")
    with pytest.raises(ModelError, match="No recording"):
        RecordedModel(llm, folder, "replay-only").chat(**{"messages": "Rain?", **change})


def test_a_miss_goes_to_the_live_model_and_is_not_written_down(llm, folder):
    assert RecordedModel(llm, folder).chat("Something private").replayed is False
    assert not folder.exists()


def test_a_damaged_recording_is_named(llm, folder):
    RecordedModel(llm, folder, "record").chat("Rain?")
    (path,) = folder.iterdir()
    path.write_text("{")
    with pytest.raises(ModelError, match=path.name):
        RecordedModel(llm, folder).chat("Rain?")


def test_with_pinned_stamps_a_whole_conversation_replays(open_as, llm, model_server, folder):
    model_server.script(call("report"), "It is long.")
    results = []
    for name, mode in [("ana", "record"), ("ben", "replay-only")]:
        agent = Agent(open_as(name, stamps=PinnedStamps("")), RecordedModel(llm, folder, mode))
        agent.toolbox.register_tool(lambda: "word " * 2000, name="report")
        results.append([str(agent.call_agent(question, "t")) for question in ("The report?", "Thanks")])
    assert results == [["It is long.", "OK"], ["[replayed] It is long.", "[replayed] OK"]]


def test_a_miss_shows_the_slip_even_in_a_long_line_or_a_trailing_space(llm, folder):
    rules = "Answer from memory. " * 20
    for system in (f"{rules}Be brief.\nCite sources.", "Something else."):
        RecordedModel(llm, folder, "record").chat([{"role": "system", "content": system}])
    with pytest.raises(ModelError) as caught:
        RecordedModel(llm, folder, "replay-only").chat(
            [{"role": "system", "content": f"{rules}Be breif.\nCite sources. "}]
        )
    diff = str(caught.value).splitlines()[1:5]
    assert [line[-9:] for line in diff] == ["Be brief.", " sources.", "Be breif.", "sources.·"]


@pytest.mark.parametrize("option", [{"strict": True}, {"reasoning_effort": "low"}], ids=str)
def test_an_option_is_part_of_a_recording_unless_the_model_ignores_it(llm, folder, option):
    RecordedModel(llm, folder, "record").chat("Rain?")
    with pytest.raises(ModelError, match=next(iter(option))):
        RecordedModel(llm, folder, "replay-only").chat("Rain?", **option)
    assert RecordedModel(llm, folder, "replay-only", ignored=list(option)).chat("Rain?", **option).replayed
