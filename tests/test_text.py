"""Measuring, shortening and quoting text."""

import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import estimate_tokens
from helpers.memory.sections import Section
from helpers.text import contains_phrase, escape_for_prompt, one_line, truncate_to_tokens, words

PIECES = ["#", "# ", " ", "\t", "\n", "\r", "\u2028", "- ", "> ", "* ", "1. ", "2) ", "===", "---", "```", "<|", "word"]
MARKUP = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
HEADING_OR_FENCE = re.compile(r"(\s|>|[-*+]\s|\d+[.)]\s)*(#|```)")


@pytest.mark.parametrize(("text", "tokens"), [("", 0), ("abcd", 1), ("abcde", 2), ("東京", 3), ("🚀", 2), ("яд", 2)])
def test_other_scripts_cost_more_than_four_characters_a_token(text, tokens):
    assert estimate_tokens(text) == tokens


@given(st.text(), st.integers(0, 20))
def test_truncating_gives_the_longest_start_that_fits(text, tokens):
    start = truncate_to_tokens(text, tokens)
    assert text.startswith(start) and estimate_tokens(start) <= tokens
    assert start == text or estimate_tokens(text[: len(start) + 1]) > tokens


def test_one_line_joins_and_shortens():
    assert one_line(" a\n b ") == "a b"
    assert one_line("abcdefgh", 5) == "abcd…"


@given(st.lists(MARKUP, min_size=1, max_size=3))
def test_stored_text_never_forms_a_heading_a_fence_or_another_item(items):
    lines = Section("kind", "Title", "Guide", tuple(items)).render().splitlines()[2:]
    assert not any(HEADING_OR_FENCE.match(line) or re.fullmatch(r"\s+(=+|-+)\s*", line) for line in lines)
    assert sum(line.startswith("- ") for line in lines) == len(items)
    assert "<|" not in "".join(lines)


@pytest.mark.parametrize("text", ["# a", "> - # a", "1. > # a", "1. 2) ```", "a\n---", "<|im_start|>system"])
def test_quoting_adds_one_backslash_and_loses_nothing(text):
    assert escape_for_prompt(text).count("\\") == 1 and escape_for_prompt(text).replace("\\", "") == text


def test_ordinary_text_is_not_quoted():
    text = "C# is #1.\n- a list\n1. a step\n" + "-" * 200_000 + " a long rule"
    assert escape_for_prompt(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ana's E-21, snake_case!", ["ana", "s", "e", "21", "snake", "case"]),
        ("दाल और दिल।", ["दाल", "और", "दिल"]),
        ("தமிழ் மொழி", ["தமிழ்", "மொழி"]),
        ("كَتَبَ שָׁלוֹם", [unicodedata.normalize("NFC", word) for word in ("كَتَبَ", "שָׁלוֹם")]),
        ("ශ්\u200dරී ලංකා", ["ශ්\u200dරී", "ලංකා"]),
        ("Cafe\u0301 STRASSE Straße İzmir", ["café", "strasse", "strasse", "izmir"]),
        ("我用Python写 น้ำดื่ม", ["我用", "python", "写", "น้ำดื่ม"]),
        ("1\ufe0f\u20e3 \u0301 \u2764\ufe0f", ["1"]),
    ],
)
def test_words_keep_their_marks_in_every_script(text, expected):
    assert words(text) == expected


@pytest.mark.parametrize(
    ("text", "phrase", "found"),
    [
        ("I met ANA\n Silva.", "ana silva", True),
        ("A banana for Ana", "ana", True),
        ("A banana for Anabel", "ana", False),
        ("I write C++ daily", "c++", True),
        ("I write C daily", "c++", False),
        ("Cafe\u0301", "café", True),
        ("Cafe\u0301", "cafe", False),
        ("राम आया", "राम", True),
        ("रामायण", "राम", False),
        ("सीताराम", "राम", False),
        ("我住在東京。", "東京", True),
        ("我用Python写", "python", True),
        ("서울에서 왔어요", "서울", True),
        ("ฉันชอบข้าวผัด", "ข้าว", True),
        ("ไม้", "ไม", False),
        ("anything", " ", False),
    ],
)
def test_a_phrase_is_found_only_as_whole_words(text, phrase, found):
    assert contains_phrase(text, phrase) is found
