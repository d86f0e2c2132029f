"""Summarising a conversation with a model."""

from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import ModelError, estimate_tokens, summarize_conversation
from helpers.agent.compaction import INSTRUCTION, _summarise, batches_to_compact
from tests.support.models import FunctionModel


def talk(memory, count, words=1):
    return [memory.write_conversational_memory(f"topic{n}x " * words, "user", "t") for n in range(count)]


def test_all_but_the_last_few_are_summarised(memory):
    ids, llm = talk(memory, 5), FunctionModel()
    summary = summarize_conversation(memory, llm, "t", keep_last=2)
    assert (summary.text, summary.message_count) == ("A summary.", 3)
    assert [message.id for message in memory.conversation.recent("t")] == ids[3:]
    assert summarize_conversation(memory, llm, "t", keep_last=9) is summarize_conversation(memory, llm, "new") is None
    assert len(llm.requests) == 1


@given(
    st.integers(300, 1500), st.lists(st.tuples(st.sampled_from("αβγ🚀"), st.integers(1, 2000)), min_size=1, max_size=6)
)
def test_summarising_in_pieces_leaves_nothing_out(window, runs):
    lines, llm = [letter * length for letter, length in runs], FunctionModel(window)
    assert _summarise(lines, llm) == "A summary."
    read = "".join(request.messages[-1]["content"].replace(INSTRUCTION, "") for request in llm.requests)
    assert "".join(letter for letter in read if not letter.isascii()) == "".join(lines)


def test_a_model_that_echoes_still_shrinks_a_history_of_ten_windows(memory):
    ids, llm = talk(memory, 25, words=100), FunctionModel(500, answer=lambda text: text)
    summary = summarize_conversation(memory, llm, "t")
    assert estimate_tokens(summary.text) <= 500 / 4
    assert [message.id for message in memory.expand_summary(summary.id)] == ids


def test_an_empty_summary_of_any_piece_changes_nothing(memory):
    ids, llm = talk(memory, 6, words=100), FunctionModel(500, answer=lambda text: " " if "topic5x" in text else "Fine.")
    with pytest.raises(ModelError, match="empty summary"):
        summarize_conversation(memory, llm, "t")
    assert [message.id for message in memory.conversation.recent("t")] == ids
    assert memory.summaries.store.count() == 0


def test_a_long_history_is_compacted_in_batches_that_spare_only_the_newest(memory):
    talk(memory, 100, words=20)
    messages = memory.conversation.recent("t")
    batches = list(batches_to_compact(messages, FunctionModel(500)))
    covered = list(chain(*batches))
    assert len(batches) > 1 and covered == messages[: len(covered)] and 96 <= len(covered) < 100
