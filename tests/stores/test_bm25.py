"""Keyword search on SQLite finds words in every script, and its stored terms can be worked out again."""

import re
import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from helpers import connect_database, safe_create_index
from helpers.stores.sqlite import vectors as sqlite_vectors
from helpers.stores.sqlite.bm25 import _tokens


@pytest.fixture
def store(tmp_path, embeddings):
    with connect_database(tmp_path / "test.db") as database:
        yield database.vector_store("notes", embeddings, "ana", embeddings.size)


@pytest.mark.parametrize(
    ("query", "right", "wrong"),
    [
        ("दाल", "आज घर पर दाल बनी है", "दिल"),
        ("কাল", "আমি কাল আসব", "কুল"),
        ("பல்", "என் பல் வலிக்கிறது", "பால்"),
        ("كتب", "هو كَتَبَ رسالة", "بَ تَ كَ"),
        ("שלום", "אמר שָׁלוֹם לכולם", "שָׁם"),
        ("мой", "это мой дом", "мои"),
        ("ελλαδα", "στην Ελλάδα", "στην"),
        ("izmir", "Yarın İzmir", "Yarın"),
    ],
)
def test_only_the_word_itself_matches(store, query, right, wrong):
    store.add_texts([right, wrong], ids=["right", "wrong"])
    assert list(store.matching(query, 5)) == ["right"]


@pytest.mark.parametrize(
    ("query", "right", "wrong"),
    [("ข้าว", "ฉันกินข้าว", "ฉันดูข่าว"), ("上海", "我住在上海", "我住在海上"), ("猫", "私の猫です", "私の犬です")],
)
def test_without_spaces_the_same_characters_in_the_same_order_match_best(store, query, right, wrong):
    store.add_texts([right, wrong], ids=["right", "wrong"])
    scores = store.matching(query, 5)
    assert scores["right"] > scores.get("wrong", 0)


@given(st.text(st.characters(max_codepoint=0x36F) | st.characters(min_codepoint=0x1E00, max_codepoint=0x1EFF)))
@example("It’s ½ a ﬁne café — № 5, x² \u2764\ufe0f 1\ufe0f\u20e3 a\u200db 🚀go")
def test_latin_text_has_the_terms_that_it_had_in_format_1(text):
    emoji = "\u2600-\u27bf\U0001f300-\U0001faff"
    plain = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)))
    assert _tokens(text) == re.findall(rf"[{emoji}]|[^\W_{emoji}]+", plain.casefold())


@pytest.mark.filterwarnings("error::UserWarning")
def test_rebuilding_terms_reaches_every_user_and_open_cache_and_keeps_the_index(store, monkeypatch):
    monkeypatch.setattr(sqlite_vectors, "PAGE", 2)
    views = [store, store.for_user("ben")]
    for view in views:
        view.add_texts(["दाल", "दिल", "red kite"], ids=["dal", "dil", "kite"])
    safe_create_index(store)
    store.database.execute("UPDATE NOTES SET terms = x'' WHERE id != 'kite'")
    assert store.matching("दाल", 5) == {}
    for _ in range(2):
        with connect_database(store.database.path) as other:
            other.rebuild_keyword_terms(["notes", "not_there"])
        assert [list(view.matching("दाल", 5)) for view in views] == [["dal"], ["dal"]]
    assert list(store.nearest("red kite", 1)) == ["kite"]
    assert not safe_create_index(store).created
