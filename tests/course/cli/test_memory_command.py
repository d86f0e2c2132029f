"""`python course.py memory`: showing, searching and forgetting from the command line."""

import os

import pytest
from typer.testing import CliRunner

from helpers import InvalidInputError, NotFoundError, connect_memory
from helpers.course.cli.main import app
from tests.support.histories import assistant, user


@pytest.fixture
def client(embeddings, monkeypatch):
    monkeypatch.setattr("helpers.memory.manager.load_embeddings", lambda: embeddings)
    with connect_memory("shop.db") as client:
        client.user("ana").add([user("My dog is Max.\x1b[2J"), assistant("Good.")], "pets")
        client.user("ana").remember("I drink tea.")
        client.user("ben").write_knowledge_base("Max is my brother.")
        client.shared("handbook").remember("Refunds take nine days.")
        yield client


def run(*arguments, user="ana", typed=None, database="shop.db"):
    options = ["--database", database, *(["--user", user] if user else [])]
    return CliRunner().invoke(app, ["memory", *arguments, *options], input=typed, catch_exceptions=False).output


def test_users_are_listed_and_each_is_shown_alone(client):
    assert client.users() == run("users", user=None).split() == ["ana", "ben"]
    shown = run("show")
    assert "I drink tea." in shown and "pets" in shown and "\x1b" not in shown
    assert "Good." in run("show", "--thread", "pets")
    assert "My dog is Max." in run("search", "Max") and "brother" not in run("search", "Max")


@pytest.mark.parametrize("way", ["id", "about", "thread", "everything"])
def test_forgetting_asks_first(client, way):
    ana = client.user("ana")
    ways = {"id": [ana.conversation.all()[0].id], "about": ["--about", "Max"], "thread": ["--thread", "pets"]}
    arguments = ways.get(way, ["--everything"])
    assert ("Good." in run("forget", *arguments, typed="n\n")) == (way != "everything")
    assert len(ana.conversation.all()) == 2
    run("forget", *arguments, typed="y\n")
    assert ana.conversation.all() == [] and len(ana.facts.all()) == (way != "everything")
    assert len(client.user("ben").knowledge_base.all()) == 1


def test_a_mistake_changes_nothing(client):
    with pytest.raises(InvalidInputError, match="Name one thing"):
        run("forget", "--yes")
    with pytest.raises(NotFoundError, match="Check the name"):
        run("forget", "--thread", "pets", "--yes", user="anna")
    with pytest.raises(InvalidInputError, match="no database"):
        run("show", database="shpo.db")
    assert not os.path.exists("shpo.db") and client.users() == ["ana", "ben"]
