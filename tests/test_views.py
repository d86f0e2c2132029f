"""Tables, the usage bar and progress lines."""

from helpers import Event, Hit, calculate_context_usage, show_progress, table, usage_bar

MARKUP = "<script>\x1b[2J"


def test_a_table_shows_records_or_dicts_with_all_or_some_columns():
    hits = [Hit("doc_1", "two\nlines", 0.12345, {})]
    assert repr(table(hits)).split()[:4] == ["id", "text", "score", "metadata"]
    assert repr(table(hits, "text", "score")).split() == ["text", "score", "two", "lines", "0.123"]
    assert repr(table(hits, "id")).split() == repr(table([{"id": "doc_1"}])).split() == ["id", "doc_1"]
    assert "no rows" in repr(table([])) and "no rows" in table([])._repr_html_()


def test_dicts_in_one_table_may_have_different_keys():
    view = table([{"source": "note"}, {"source": "pdf", "page": 3}, {2026: "x"}])
    assert repr(view).split() == ["source", "page", "2026", "note", "pdf", "3", "x"]


def test_stored_text_cannot_become_html_or_control_the_terminal(capsys):
    view = table([{MARKUP: MARKUP}])
    assert "<script>" not in view._repr_html_() + usage_bar(calculate_context_usage({MARKUP: "text"}))._repr_html_()
    show_progress(Event("tool_result", MARKUP))
    assert "\x1b" not in repr(view) + capsys.readouterr().out


def test_the_bar_shows_the_parts_that_take_room_even_past_the_window():
    bar = usage_bar(calculate_context_usage({"history": "x" * 800, "tools": ""}, 100))
    assert repr(bar) == "200 of 100 tokens (200%): history 200"
    assert "width:100.00%" in bar._repr_html_()


def test_progress_marks_what_was_replayed_and_leaves_the_answer_out(capsys):
    show_progress(Event("tool_call", "add(a=1)", replayed=True))
    show_progress(Event("answer", "Two."))
    assert capsys.readouterr().out.split() == ["call", "|", "add(a=1)", "[replayed]"]
