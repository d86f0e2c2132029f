"""The dates in questions."""

from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.retrieval.dates import periods_in, resolve_dates

NOW = datetime(2026, 9, 2, 9, tzinfo=UTC)  # a Wednesday


def days(question, now=NOW):
    """The first and the last day of each period."""
    return [(str(start.date()), str(end.date() - timedelta(1))) for start, end in periods_in(question, now)]


@pytest.mark.parametrize(
    ("words", "first", "last"),
    [
        ("on 2026-03-08", "2026-03-08", "2026-03-08"),
        ("on the 8th of March, 2025", "2025-03-08", "2025-03-08"),
        ("on Sept. 8, 2023", "2023-09-08", "2023-09-08"),
        ("in December 2024", "2024-12-01", "2024-12-31"),
        ("last May", "2026-05-01", "2026-05-31"),
        ("last September", "2025-09-01", "2025-09-30"),
        ("last month", "2026-08-01", "2026-08-31"),
        ("last week", "2026-08-24", "2026-08-30"),
        ("last weekend", "2026-08-29", "2026-08-30"),
        ("this year", "2026-01-01", "2026-12-31"),
        ("last Wednesday", "2026-08-26", "2026-08-26"),
        ("on Monday", "2026-08-31", "2026-08-31"),
        ("yesterday", "2026-09-01", "2026-09-01"),
        ("3 days ago", "2026-08-30", "2026-08-30"),
        ("two weeks ago", "2026-08-16", "2026-08-22"),
        ("in the past ten days", "2026-08-23", "2026-09-02"),
        ("in summer 2022", "2022-01-01", "2022-12-31"),
    ],
)
def test_a_time_is_read(words, first, last):
    assert days(f"What did I say {words}?") == [(first, last)]


@pytest.mark.parametrize(
    "question",
    ["May I ask?", "Did they march?", "Is it 2000 euros?", "On 30 February 2026?", "The last day of it"],
)
def test_what_only_looks_like_a_time_is_not(question):
    assert days(question) == []


def test_a_month_with_no_year_is_tried_in_each_recent_year_but_not_in_the_future():
    assert [first for first, _ in days("in October")] == [f"{year}-10-01" for year in (2025, 2024, 2023, 2022)]
    assert days("on 29 February") == [("2024-02-29", "2024-02-29")]


def test_last_month_in_january_is_in_last_year_and_days_are_in_utc():
    assert days("last month", datetime(2026, 1, 5, tzinfo=UTC)) == [("2025-12-01", "2025-12-31")]
    assert days("today", datetime(2026, 1, 5, 1, tzinfo=timezone(timedelta(hours=9)))) == [("2026-01-04",) * 2]


WORDS = "last this in on the past of ago a few 0 29 31 999 1900 2099 2026-00-00 may feb years week monday ٣ İ"


@given(st.lists(st.sampled_from(WORDS.split()), max_size=5), st.dates(date(2000, 1, 1), date(2100, 1, 1)))
def test_any_words_give_periods_that_run_forwards(words, today):
    now = datetime(today.year, today.month, today.day, tzinfo=UTC)
    assert all(start < end for start, end in periods_in(" ".join(words), now))


@pytest.mark.parametrize(
    ("words", "resolved", "first", "last"),
    [
        ("eleven days ago", "on 2026-08-22", "2026-08-22", "2026-08-22"),
        ("last weekend", "on the weekend of 2026-08-29", "2026-08-29", "2026-08-30"),
        ("a few days ago", "around 2026-08-30", "2026-08-30", "2026-08-30"),
        ("the day before yesterday", "on 2026-08-31", "2026-08-31", "2026-08-31"),
        ("this evening", "on 2026-09-02", "2026-09-02", "2026-09-02"),
        ("next Wednesday", "on 2026-09-09", "2026-09-09", "2026-09-09"),
        ("next month", "in 2026-10", "2026-10-01", "2026-10-31"),
    ],
)
def test_a_statement_and_a_question_agree_on_a_phrase(words, resolved, first, last):
    assert resolve_dates(f"Moves {words}.", NOW.date()) == f"Moves {resolved}."
    assert days(f"What happens {words}?") == [(first, last)]


@pytest.mark.parametrize("words", ["1.5 years ago", "twenty-one days ago", "the next week"])
def test_part_of_a_longer_phrase_is_not_read(words):
    assert resolve_dates(words, NOW.date()) == words
    assert days(words) == []
