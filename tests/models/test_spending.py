"""The cap on tokens, and the count that it keeps."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from helpers import InvalidInputError, ModelError, ModelTimeoutError, Usage, connect_llm
from helpers.course.cli.main import app
from helpers.course.models.recordings import RecordedModel
from helpers.models.spending import CappedModel, Ledger
from tests.support.model_server import INPUT_TOKENS, OUTPUT_TOKENS, failure
from tests.support.models import FunctionModel

ONE_REPLY = Usage(INPUT_TOKENS, OUTPUT_TOKENS)


@pytest.fixture
def ledger(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMORY_TOKEN_LEDGER", str(path := tmp_path / "new" / "tokens.sqlite"))
    return Ledger(path)


def test_a_request_that_could_pass_the_cap_is_never_sent(model_server, ledger, monkeypatch, api):
    monkeypatch.setenv("MEMORY_TOKEN_CAP", "140")
    for _ in range(2):  # a new connection each time, as in another notebook
        model_server.connect(api=api).chat("Hi", max_tokens=100)
    with pytest.raises(ModelError, match=r"not sent: it could use 108 .* 36 of the cap of 140 .*tokens --reset"):
        model_server.connect(api=api).chat("Hi", max_tokens=100)
    assert len(model_server.requests) == 2 and ledger.by_model() == {"mock": ONE_REPLY + ONE_REPLY}


def test_without_a_cap_nothing_is_written(llm, ledger):
    llm.chat("Hi")
    assert ledger.total() == Usage() and not ledger.path.parent.exists()


def test_a_cap_of_zero_allows_replays_alone(llm, ledger, tmp_path):
    RecordedModel(llm, tmp_path / "recordings", "record").chat("Hi")
    capped = RecordedModel(CappedModel(llm, ledger, 0), tmp_path / "recordings")
    assert capped.chat("Hi").replayed
    with pytest.raises(ModelError, match="not sent"):
        capped.chat("Something new")


def test_a_stream_passes_through_and_is_counted(llm, ledger, model_server):
    model_server.script("One two three")
    CappedModel(llm, ledger, 10_000).chat("Hi", on_text=(pieces := []).append)
    assert len(pieces) > 1 and "".join(pieces) == "One two three" and ledger.total() == ONE_REPLY


def test_a_refused_request_costs_nothing(llm, ledger, model_server):
    model_server.script(failure(401, "Bad key"))
    with pytest.raises(ModelError, match="Bad key"):
        CappedModel(llm, ledger, 10_000).chat("Hi")
    assert ledger.total() == Usage()


@pytest.mark.parametrize("trouble", [ModelTimeoutError, KeyboardInterrupt])
def test_a_request_whose_cost_is_unknown_counts_in_full(ledger, trouble):
    def answer(text):
        raise trouble

    with pytest.raises(trouble):
        CappedModel(FunctionModel(answer=answer), ledger, 10_000).chat("Hi", max_tokens=100)
    assert ledger.total().output_tokens == 100


def test_a_server_that_reports_no_usage_is_estimated(ledger):
    CappedModel(FunctionModel(answer=lambda text: "x" * 200), ledger, 10_000).chat("y" * 400)
    assert ledger.total() == Usage(105, 55)


def test_requests_at_the_same_moment_cannot_share_the_last_tokens(ledger):
    def reserve(_):
        try:
            return bool(Ledger(ledger.path).reserve("mock", Usage(50, 50), 350))
        except ModelError:
            return False

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(reserve, range(16))) == 3


def test_a_count_that_cannot_be_kept_stops_the_request(llm, model_server, tmp_path):
    (path := tmp_path / "notes.txt").write_text("Not a database, and long enough to be told from one.")
    with pytest.raises(ModelError, match="MEMORY_TOKEN_LEDGER"):
        CappedModel(llm, Ledger(path), 10_000).chat("Hi")
    assert model_server.requests == []


@pytest.mark.parametrize("cap", ["-1", "$5"])
def test_a_bad_cap_is_an_error_and_not_the_absence_of_one(monkeypatch, cap):
    monkeypatch.setenv("MEMORY_TOKEN_CAP", cap)
    with pytest.raises(InvalidInputError, match="MEMORY_TOKEN_CAP"):
        connect_llm()


def test_the_command_shows_the_count_and_resets_it(model_server, ledger, monkeypatch):
    monkeypatch.setenv("MEMORY_TOKEN_CAP", "5000")
    model_server.connect().chat("Hi")
    shown = CliRunner().invoke(app, ["tokens", "--reset"]).stdout
    assert "mock 11 7 18 of the cap of 5,000" in " ".join(shown.split()) and ledger.total() == Usage()
