"""What the solution's `memory.py` and `toolbox.py` say about input that they cannot use."""

from types import SimpleNamespace

import pytest

from helpers.course.building import scratch_stores, solution


@pytest.mark.parametrize("content", ['{"entities": [{"name": "Mo', None], ids=["cut off", "refused"])
def test_a_reply_that_is_not_json_is_an_error_and_stores_nothing(content):
    memory = solution("memory").MemoryManager(scratch_stores(), None, "no model")
    memory.ask = lambda messages, **options: SimpleNamespace(content=content)
    with pytest.raises(ValueError, match="not whole JSON"):
        memory.extract_entities("I met Mo.")
    assert memory.stores.search("entity", "Mo") == []


def test_a_tool_without_usable_hints_is_refused_by_name():
    def total(amounts: list[float]) -> float:
        return sum(amounts)

    with pytest.raises(TypeError, match="parameter of total one of the type hints"):
        solution("toolbox").schema_of(total)


def test_a_row_that_the_store_refuses_in_silence_is_an_error():
    stores = scratch_stores()
    stores.vectors["entity"].add_texts = lambda *arguments, **options: []  # as OracleVS does
    with pytest.raises(RuntimeError, match="entity store refused"):
        stores.add("entity", "titan", "A moon")
