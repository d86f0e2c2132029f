"""The checks of models, the database and keys. None of them downloads, stores or pays for anything."""

import os
from importlib.util import find_spec
from pathlib import Path

from ....errors import HelpersError, ModelError
from ....models.connect import OPENAI_MODEL, find_server
from ....models.embeddings import load_embeddings
from ....models.hub import ONNX_REPOSITORIES, cached_onnx
from ....models.local.catalogue import DEFAULT_MODEL
from ....models.local.process import LocalServer
from ....models.spending import Ledger
from ....paths import DATA, ROOT
from ....retrieval.rerank import RERANKING_MODEL
from ....settings import Settings
from ....stores.connect import connect_database
from ...models.recordings import read_recording
from ...models.rehearsal import Rehearsal
from ..hub import cached_snapshot, hub_name
from .basics import FAIL, OK, OPTIONAL, Finding

SERVER_SECONDS = 10
DOWNLOAD = "Run `python course.py setup` while you are online, or `python course.py` on a bundle."


def check_embeddings(settings: Settings) -> Finding:
    """Check that the embedding model is downloaded, and gives a vector."""
    name = settings.embedding_model
    subject = "Embedding model"
    if not settings.embedding_base_url and not Path(name).is_dir() and not _is_downloaded(hub_name(name)):
        return Finding(FAIL, subject, f"{name} is not downloaded.", DOWNLOAD)
    detail = f"{name} gives vectors of {len(load_embeddings().embed_query('memory'))} numbers"
    if hub_name(name) != Settings.model_fields["embedding_model"].default:
        detail += ". The shipped recordings were made with the default model, and may not match"
    elif not settings.embedding_base_url and not cached_onnx(hub_name(name)):
        detail += ". It runs on PyTorch. To start faster, run `python course.py setup` while you are online"
    return Finding(OK, subject, detail)


def check_reranker(settings: Settings) -> Finding:
    """Check that the reranking model is downloaded."""
    if _is_downloaded(RERANKING_MODEL):
        return Finding(OK, "Reranking model", f"{RERANKING_MODEL} is downloaded")
    return Finding(OPTIONAL, "Reranking model", "Not downloaded. Lesson 12 will fetch it, if you are online.", DOWNLOAD)


def _is_downloaded(name: str) -> bool:
    """Return whether a model can be loaded with no download. Without PyTorch, a default model needs its ONNX files."""
    needs_onnx = name in ONNX_REPOSITORIES and not find_spec("sentence_transformers")
    return bool(cached_onnx(name) if needs_onnx else cached_snapshot(name))


def check_recordings(settings: Settings) -> Finding:
    """Check that the recordings in use can be read."""
    subject = "Recordings"
    if settings.recordings == "off":
        return Finding(OK, subject, "not used: MEMORY_RECORDINGS=off makes every request live")
    if settings.rehearsal:
        rehearsal = Rehearsal(settings.rehearsal)
        folder = rehearsal.recordings
        whose = f"your rehearsal of {rehearsal.read()}"
        fix = "python course.py rehearse"
    elif settings.api_key or settings.base_url:
        return Finding(OK, subject, "not used: a key or a base URL makes every request live")
    else:
        folder = DATA / "recordings"
        whose = DEFAULT_MODEL
        fix = "git restore data/recordings"
    if not (replies := [read_recording(path) for path in folder.glob("*.json")]):
        return Finding(FAIL, subject, f"{folder} has none.", f"Run `{fix}`.")
    return Finding(OK, subject, f"{len(replies)} replies, from {whose}")


def check_chat_model(settings: Settings) -> Finding:
    """Check the live model. It is optional as long as recordings answer for it."""
    replaying = settings.recordings != "off"
    subject = "Live chat model"
    if server := find_server(settings):
        server.timeout = SERVER_SECONDS
        server.retries = 0
        lacking = OPTIONAL if replaying and settings.rehearsal else FAIL
        try:
            offered = server.model_names()
        except HelpersError as error:
            return Finding(lacking, subject, str(error))
        name = settings.model or (OPENAI_MODEL if server.is_openai else offered[0] if len(offered) == 1 else None)
        if name not in offered and f"{name}:latest" not in offered:
            detail = f"{server.label} does not list {name}." if name else f"No model is chosen at {server.label}."
            return Finding(lacking, subject, detail, f"Set MEMORY_MODEL to one of: {', '.join(offered[:20]) or '?'}.")
        return Finding(OK, subject, f"{server.label} offers {name}" + ", and accepts the key" * bool(settings.api_key))

    local = LocalServer(settings)
    name = settings.model or DEFAULT_MODEL
    recorded = replaying and (settings.rehearsal or name == DEFAULT_MODEL)
    lacking, without = (OPTIONAL, " Lessons replay without it; new questions need it.") if recorded else (FAIL, "")
    try:
        local.file_to_serve(name)
        running = local.running_model() == name
    except ModelError as error:
        return Finding(lacking, subject, f"{error}{without}")
    return Finding(OK, subject, f"{name} is installed" + ", and its server is running" * running)


def check_database(settings: Settings) -> Finding:
    """Check that the database can be opened, without creating it."""
    location = settings.database.get_secret_value()
    if "://" in location or "@" in location:  # it may hold a password, and connecting explains it if it is malformed
        with connect_database() as database:
            return Finding(OK, "Database", database.banner())
    path = ROOT / "lessons" / Path(location).expanduser()  # as a notebook sees it
    if not os.access(nearest := next(place for place in (path, *path.parents) if place.exists()), os.W_OK):
        return Finding(FAIL, "Database", f"{nearest} is read-only.", "Make it writable, or change MEMORY_DATABASE.")
    with connect_database(path if path.exists() else ":memory:") as database:
        if [*database.query("PRAGMA quick_check(1)")[0].values()] != ["ok"]:
            return Finding(FAIL, "Database", f"{path} is damaged.", "Restore a copy, or move it aside to start afresh.")
        return Finding(OK, "Database", f"{database.banner()}, in {path}" + " (made at first use)" * (not path.exists()))


def check_token_cap(settings: Settings) -> Finding:
    """Check how much of the token cap is left."""
    if settings.token_cap is None:
        return Finding(OPTIONAL, "Token cap", "None.", "Set MEMORY_TOKEN_CAP in .env.")
    used = Ledger(settings.token_ledger).total().total_tokens
    detail = f"{used:,} of {settings.token_cap:,} tokens are used"
    if used < settings.token_cap:
        return Finding(OK, "Token cap", detail)
    fix = "Raise MEMORY_TOKEN_CAP, or run `python course.py tokens --reset`."
    return Finding(OPTIONAL, "Token cap", f"{detail}, so no live request will be sent.", fix)


def check_web_search(settings: Settings) -> Finding:
    """Check whether web search has a key."""
    if settings.tavily_api_key:
        return Finding(OK, "Web search", "TAVILY_API_KEY is set. It was not tried, as a search costs credit")
    return Finding(OPTIONAL, "Web search", "No key. No lesson needs one.", "Set TAVILY_API_KEY in .env.")
