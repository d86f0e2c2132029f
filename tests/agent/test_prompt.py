"""Sharing out the context window."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import ContextOverflowError, Reply, ToolCall, calculate_context_usage, estimate_tokens
from helpers.agent.prompt import STANDING_SHARE, TOOLS_SHARE, Exchange, build_prompt, fit_tools
from helpers.memory.sections import Section, fit_section
from tests.contract.records import schema
from tests.support.model_rules import check_request, read_request
from tests.support.models import FunctionModel

KINDS = ["summary", "conversation", "entity", "workflow", "knowledge_base"]
TEXT = st.builds(str.__mul__, st.sampled_from(["word ", "東京", "#\n", "<|", "🚀"]), st.integers(1, 600))
TEXTS = st.lists(TEXT, max_size=4)


def section(kind, items):
    return Section(kind, kind, "A guide.", tuple(items), newest_last=kind == "conversation")


def exchange(number, result):
    asked = Reply("", (ToolCall(f"call_{number}", "tool", "{}"),)).as_message()
    answer = {"role": "tool", "tool_call_id": f"call_{number}"}
    return Exchange([asked, {**answer, "content": result}], [asked, {**answer, "content": "short"}])


def test_usage_is_counted_by_part_and_compaction_starts_at_80_percent():
    usage = calculate_context_usage({"a": "x" * 300, "b": "x" * 20}, 100)
    assert (usage.parts, usage.percent, usage.needs_compaction) == ({"a": 75, "b": 5}, 80, True)
    assert not calculate_context_usage("x" * 79, 100, count_tokens=len).needs_compaction


@given(st.integers(256, 4000), st.sampled_from([estimate_tokens, len]), st.tuples(*[TEXTS] * 5), TEXTS, TEXTS)
def test_a_prompt_never_exceeds_the_window_or_breaks_a_servers_rules(window, count, items, descriptions, results):
    llm = FunctionModel(window, count_tokens=count)
    tools = [schema(f"tool_{number}", text) for number, text in enumerate(descriptions)]
    exchanges = [exchange(number, text) for number, text in enumerate(results)]
    prompt = build_prompt(llm, "Be brief.", "Why?", list(map(section, KINDS, items)), tools, exchanges)

    assert llm.measure(prompt.messages, prompt.tools) <= prompt.usage.tokens
    assert llm.measure(prompt.messages, prompt.tools) + llm.reply_tokens <= window
    assert prompt.usage.parts["toolbox"] <= TOOLS_SHARE * window
    assert sum(prompt.usage.parts[kind] for kind in KINDS if kind != "conversation") <= STANDING_SHARE * window + 1
    assert prompt.messages[1] == {"role": "user", "content": "Why?"}
    check_request(read_request("chat", {"model": "mock", "messages": prompt.messages}, {}), 10**6)


def test_a_tight_budget_keeps_the_newest_messages_and_the_best_passages():
    items = [f"item {number:02}" for number in range(40)]
    newest = fit_section(section("conversation", items), 40, estimate_tokens).items
    best = fit_section(section("knowledge_base", items), 40, estimate_tokens).items
    assert 1 < len(newest) < 40 and list(newest) == items[-len(newest) :]
    assert 1 < len(best) < 40 and list(best) == items[: len(best)]


def test_a_long_paste_is_cut_and_does_not_blank_the_conversation():
    paste, latest = fit_section(section("conversation", ["paste " * 999, "latest"]), 100, estimate_tokens).items
    assert paste.startswith("paste paste") and len(paste) < 400 and latest == "latest"


def test_tools_are_never_cut_and_never_more_than_128():
    llm, tools = FunctionModel(), [schema(f"tool_{number}", "Small.") for number in range(130)]
    assert fit_tools(tools, 10**6, llm) == tools[:128]
    assert fit_tools([schema("large", "word " * 500), tools[0]], 100, llm) == tools[:1]


def test_older_results_are_shortened_before_the_newest():
    prompt = build_prompt(FunctionModel(), "Be brief.", "Why?", [], [], [exchange(n, "x" * 1200) for n in range(2)])
    assert [m["content"] for m in prompt.messages if m["role"] == "tool"] == ["short", "x" * 1200]


def test_demand_counts_the_messages_that_did_not_fit():
    prompt = build_prompt(FunctionModel(), "Be brief.", "Why?", [section("conversation", ["word " * 40] * 40)])
    assert prompt.usage.percent < 100 < prompt.demand.percent


def test_a_request_too_long_for_the_window_is_refused_with_advice():
    with pytest.raises(ContextOverflowError, match="write_document"):
        build_prompt(FunctionModel(), "Be brief.", "word " * 1000, [])
