"""Reading the settings, and choosing a model from them."""

import pytest

from helpers import InvalidInputError, ModelError, call_openai_chat, connect_llm, load_embeddings, settings
from helpers.course import lesson_llm
from helpers.course.models.connect import FollowingModel
from helpers.course.models.recordings import RecordedModel
from helpers.models.completions import ChatCompletionsModel
from helpers.models.deciding import DecidingModel
from helpers.models.local.model import LocalModel
from helpers.models.responses import ResponsesModel
from helpers.paths import ROOT
from helpers.settings import load_settings
from tests.support.model_server import ModelServer

KEY = "sk-not-a-real-key"


def layers(llm):
    return [type(llm), *(layers(llm.inner) if hasattr(llm, "inner") else [])]


def test_the_environment_overrides_the_nearest_env_file_which_is_read_afresh(tmp_path, monkeypatch):
    assert settings.ENV_FILES[0] == ROOT / ".env"
    (tmp_path / "course").mkdir()
    monkeypatch.setattr(settings, "ENV_FILES", [tmp_path / "course" / ".env", *settings.ENV_FILES[1:]])
    monkeypatch.delenv("MEMORY_ENV_FILE")
    (tmp_path / "course" / ".env").write_text("\ufeffMEMORY_USER=ana\nOPENAI_API_KEY=\nOTHER=1", encoding="utf-8")
    assert (load_settings().user, load_settings().api_key) == ("ana", None)
    (tmp_path / ".env").write_text("MEMORY_USER=ben")
    assert load_settings().user == "ben"
    monkeypatch.setenv("MEMORY_USER", "cy")
    assert load_settings().user == "cy"


def test_secrets_are_not_shown(monkeypatch):
    for name in ("OPENAI_API_KEY", "TAVILY_API_KEY", "MEMORY_DATABASE", "MEMORY_ORACLE_WALLET_PASSWORD"):
        monkeypatch.setenv(name, KEY)
    assert KEY not in repr(load_settings())
    monkeypatch.setenv("MEMORY_CONTEXT_WINDOW", KEY)
    with pytest.raises(InvalidInputError, match="MEMORY_CONTEXT_WINDOW") as caught:
        load_settings()
    assert KEY not in str(caught.value)


def test_with_no_settings_a_lesson_gets_the_local_model_behind_its_recordings():
    assert layers(lesson_llm()) == [FollowingModel, DecidingModel, RecordedModel, LocalModel]


def test_the_library_never_replays_and_says_at_once_that_no_model_is_there(tmp_path):
    with pytest.raises(ModelError, match=r"course\.py model.*OPENAI_API_KEY.*OPENAI_BASE_URL"):
        connect_llm()
    (tmp_path / "models").mkdir()
    for name in ("smollm3-3b", "another"):
        (tmp_path / "models" / f"{name}.gguf").touch()
    assert layers(connect_llm()) == [DecidingModel, LocalModel]
    assert layers(connect_llm(tool_mode="native")) == layers(connect_llm(model="another")) == [LocalModel]


def test_a_key_means_responses_and_a_base_url_means_chat_completions(model_server):
    assert layers(connect_llm(api_key=KEY)) == [ResponsesModel]
    assert layers(connect_llm(model_server.base_url)) == [ChatCompletionsModel]
    assert layers(connect_llm(model_server.base_url, tool_mode="constrained")) == [
        DecidingModel,
        ChatCompletionsModel,
    ]


def test_the_configured_key_goes_only_to_the_configured_server(model_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", model_server.base_url)
    assert call_openai_chat("Hello").text == "OK"
    assert model_server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    with ModelServer() as other:
        connect_llm(other.base_url).chat("Hello")
    assert other.requests and KEY not in repr(other.received)


def test_a_server_with_several_models_needs_a_choice(model_server):
    model_server.models = ["small", "large"]
    with pytest.raises(InvalidInputError, match="large, small"):
        connect_llm(model_server.base_url)


@pytest.mark.parametrize(
    "options",
    [
        {"base_url": "localhost:11434"},
        {"base_url": "http://localhost:port/v1"},
        {"base_url": "http://[::1/v1"},
        {"api_key": "two words"},
        {"context_window": 10},
        {"context_window": 100_000},
        {"tool_mode": "magic"},
    ],
    ids=str,
)
def test_a_bad_option_is_refused_before_any_request(options):
    with pytest.raises(InvalidInputError):
        connect_llm(model="mock", **options)


def test_an_embedding_model_is_shared_under_its_short_and_full_names():
    assert load_embeddings() is load_embeddings("all-MiniLM-L6-v2") is not load_embeddings("another")
