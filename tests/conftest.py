"""Fixtures for every test. None of them loads a model, reads the user's settings or leaves this computer."""

import os
import secrets
from contextlib import ExitStack

import hypothesis
import pytest

from helpers import Toolbox, connect_database, connect_memory, open_memory
from helpers.paths import ROOT
from tests.support.embeddings import BagOfWords
from tests.support.loopback import LoopbackServer
from tests.support.model_server import ModelServer

# `python course.py test --oracle` sets these.
ORACLE_URL = os.environ.get("MEMORY_TEST_ORACLE", "")
ORACLE_SETTINGS = {
    name: os.environ[name]
    for name in ("MEMORY_TEST_ORACLE", "MEMORY_NAMESPACE", "MEMORY_ORACLE_WALLET", "MEMORY_ORACLE_WALLET_PASSWORD")
    if ORACLE_URL and name in os.environ
}
if ORACLE_URL:  # a lesson empties its tables, and those without this prefix are the student's own
    ORACLE_SETTINGS["MEMORY_NAMESPACE"] = ORACLE_SETTINGS.get("MEMORY_NAMESPACE") or f"T{secrets.token_hex(3)}"

# `.ci/run` sets this. The tests in these places, and those marked `every_database`, then also run on PostgreSQL.
POSTGRES_URL = os.environ.get("MEMORY_TEST_POSTGRES", "")
ON_POSTGRES = ("tests/contract/", "tests/transfer/", "forget", "test_approval", "test_client")
NO_POSTGRES = "needs PostgreSQL with pgvector: set MEMORY_TEST_POSTGRES to its URL, as .ci/run does"

hypothesis.settings.register_profile("course", derandomize=True, database=None, deadline=None, max_examples=60)
hypothesis.settings.load_profile("course")


@pytest.fixture(scope="session")
def dead_end():
    """A port that we hold, and that hangs up on every request."""
    with LoopbackServer() as server:
        yield server


@pytest.fixture(scope="session", autouse=True)
def _session_settings(dead_end, tmp_path_factory):
    """Set for the whole session, so that fixtures of any scope are covered."""
    settings = {
        "MEMORY_ENV_FILE": os.devnull,
        "MEMORY_LOCAL_HOME": str(tmp_path_factory.mktemp("models")),
        "MEMORY_LOCAL_PORT": str(dead_end.port),
        "MEMORY_ARXIV_API_URL": f"{dead_end.url}/api/query",
        "MEMORY_ARXIV_PDF_URL": f"{dead_end.url}/pdf",
        "MEMORY_TAVILY_URL": f"{dead_end.url}/search",
        "no_proxy": ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy"), os.environ.get("NO_PROXY")])),
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.upper().startswith(("MEMORY_", "OPENAI_", "TAVILY_")):
                patch.delenv(name)
        for name, value in (settings | ORACLE_SETTINGS).items():
            patch.setenv(name, value)
        yield


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MEMORY_LOCAL_HOME", str(tmp_path / "models"))


@pytest.fixture
def embeddings():
    return BagOfWords()


def pytest_configure(config):
    config.addinivalue_line("markers", "every_database: also runs on PostgreSQL")


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    """Keep a file's tests in one process, where they share its fixtures. Lessons are slow, so each goes by itself."""
    for item in items:
        is_lesson = item.path.name == "test_lessons.py" and item.get_closest_marker("lessons")
        if not is_lesson:
            item.add_marker(pytest.mark.xdist_group(item.path.relative_to(ROOT).as_posix().replace("/", ".")))


def pytest_generate_tests(metafunc):
    """Run each test that uses a database on every kind that suits it."""
    if "database_kind" not in metafunc.fixturenames:
        return
    kinds = ["sqlite", "oracle"] if ORACLE_URL else ["sqlite"]
    file = metafunc.definition.nodeid.partition("::")[0]
    if any(place in file for place in ON_POSTGRES) or metafunc.definition.get_closest_marker("every_database"):
        kinds.append(pytest.param("postgres", marks=pytest.mark.skipif(not POSTGRES_URL, reason=NO_POSTGRES)))
    metafunc.parametrize("database_kind", kinds)


@pytest.fixture
def database_url(database_kind, tmp_path):
    return {"sqlite": str(tmp_path / "test.db"), "oracle": ORACLE_URL, "postgres": POSTGRES_URL}[database_kind]


@pytest.fixture
def postgres_url():
    """The URL of the PostgreSQL server for tests. Without one, the test skips."""
    return POSTGRES_URL or pytest.skip(NO_POSTGRES)


@pytest.fixture(scope="session")
def _session_namespace(_session_settings):
    name = f"C{secrets.token_hex(3)}"
    yield name
    for url in filter(None, [ORACLE_URL, POSTGRES_URL]):
        with connect_database(url, namespace=name) as database:
            database.drop_tables(nested=True)


@pytest.fixture
def namespace(_session_namespace):
    """A server is slow to create tables, so tests share one set of them, and each has users of its own."""
    return _session_namespace


@pytest.fixture
def user(database_url):
    """`user("ana")` is Ana's id in this test."""
    suffix = f"-{secrets.token_hex(4)}" if "://" in database_url else ""
    return lambda name: name + suffix


@pytest.fixture
def database(database_url, namespace):
    with connect_database(database_url, namespace=namespace) as database:
        yield database


@pytest.fixture
def open_as(database_url, namespace, user, embeddings):
    """`open_as("ben")` opens Ben's memory in this test's database. Other options go to `open_memory`."""
    with ExitStack() as opened:

        def open_as(name, **options):
            options = {"embeddings": embeddings, "namespace": namespace, **options}
            return opened.enter_context(open_memory(database_url, user(name), **options))

        yield open_as


@pytest.fixture
def memory(open_as):
    """Ana's memory, which is empty."""
    return open_as("ana")


@pytest.fixture
def memory_client(database_url, embeddings, namespace):
    """One client for all the users of this test's database."""
    with connect_memory(database_url, embeddings, namespace=namespace) as client:
        yield client


@pytest.fixture
def handbook(memory_client, user):
    """A shared scope with a document of two pages, a fact and an entity."""
    handbook = memory_client.shared(user("handbook"))
    handbook.knowledge_base.write_document(["Parcels ship on Mondays.", "Refunds take nine days."], "handbook.pdf")
    handbook.remember("Refunds need a receipt.", key="refund rule")
    handbook.write_entity("Acme", "organisation", "pays refunds by cheque")
    return handbook


@pytest.fixture
def handbook_reader(memory_client, handbook, user):
    """Ana's memory, which also searches the handbook."""
    return memory_client.user(user("ana"), shared=[user("handbook")])


@pytest.fixture
def model_server():
    with ModelServer() as server:
        yield server
    assert server.refusals == [], "a real server would have refused a request"


@pytest.fixture
def llm(model_server):
    return model_server.connect()


@pytest.fixture(params=["chat", "responses"])
def api(request):
    return request.param


@pytest.fixture
def toolbox(memory, llm):
    """A toolbox with no tools in it."""
    return Toolbox(memory, llm)


@pytest.fixture
def real_data():
    """`real_data("arxiv-papers.jsonl")` is a real input that the course may not ship. Without it, the test skips."""

    def find(name):
        if not (path := ROOT.parent / "shared" / "data" / name).exists():
            pytest.skip(f"needs ../shared/data/{name}, which is not part of the course")
        return path

    return find
