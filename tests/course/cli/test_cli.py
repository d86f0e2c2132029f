"""The terminal chat, and the other ways in that take everything from the settings."""

import subprocess
import sys

import pytest
from typer.testing import CliRunner

from helpers import open_memory
from helpers.course.cli import chat as terminal_chat
from helpers.course.cli import main
from helpers.memory import manager
from helpers.paths import ROOT
from tests.support.model_server import Say, call, failure

WITH_THE_TEST_EMBEDDER = """
from helpers.course.cli.main import main
from helpers.memory import manager
from tests.support.embeddings import BagOfWords
manager.load_embeddings = BagOfWords
main()
"""


@pytest.fixture(autouse=True)
def _settings(model_server, embeddings, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", model_server.base_url)
    monkeypatch.setattr(manager, "load_embeddings", lambda: embeddings)


def chat(typed, *options):
    return CliRunner().invoke(main.app, ["chat", *options], input=typed, catch_exceptions=False)


def test_the_chat_remembers_across_a_restart(model_server, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    model_server.script("Noted.")
    command = [sys.executable, "-c", WITH_THE_TEST_EMBEDDER, "chat"]
    first = subprocess.run(command, input="My locker is 7731\n", capture_output=True, text=True, check=True)
    assert "agent> Noted." in first.stdout

    model_server.requests.clear()
    second = chat("\nWhich locker?\n/quit\nNever read\n")
    assert second.exit_code == 0 and "My locker is 7731" in second.stdout and second.stdout.count("agent>") == 1
    assert "My locker is 7731" in model_server.requests[0].text


@pytest.mark.parametrize("option", ["--thread", "--user", "--database"])
def test_another_thread_user_or_database_starts_empty(option):
    chat("My locker is 7731\n")
    assert "7731" not in chat("", option, "other").stdout


def test_a_failed_turn_is_reported_and_the_chat_goes_on(model_server):
    model_server.script(failure(401, "Bad key"), "Hello\x1b[2J")
    result = chat("One\nTwo\n")
    assert result.exit_code == 1 and "OPENAI_API_KEY" in result.stderr
    assert "agent> Hello" in result.stdout and "\x1b" not in result.stdout


@pytest.mark.parametrize(("typed", "refunded"), [("yes", [5]), ("no", []), ("yes, but only half", [])])
def test_the_chat_asks_for_approval_even_after_a_restart(model_server, monkeypatch, typed, refunded):
    refunds = []

    def refund(amount: int) -> None:
        """Refund an order."""
        refunds.append(amount)

    monkeypatch.setattr(terminal_chat, "register_common_tools", lambda box: box.register_tool(refund, approval=True))
    model_server.script(Say("One moment.", call("refund", amount=5).calls), "Done.")
    first = chat("Refund me\n").stdout
    assert "refund(amount=5)" in first and "One moment. [not the answer]" in first and not refunds
    second = chat(f"{typed}\n").stdout
    assert "waits for your approval" in second and "agent> Done." in second and refunds == refunded
    assert ("only half" in model_server.requests[1].text) == ("half" in typed)


def test_the_chat_prints_its_sources():
    with open_memory() as memory:
        memory.write_knowledge_base("Rain is wet.", {"source": "weather.pdf", "page": 3})
    assert "source | weather.pdf, page 3" in chat("Is rain wet?\n").stdout


@pytest.mark.parametrize(
    ("arguments", "advice"), [(["chat", "--database", "."], "folder"), (["test", "--oracle"], "oracle up")]
)
def test_an_error_ends_a_command_with_advice_and_no_traceback(monkeypatch, arguments, advice):
    monkeypatch.setattr(sys, "argv", ["helpers", *arguments])
    with pytest.raises(SystemExit, match=f"Error: .*{advice}"):
        main.main()
