"""The package outside the checkout: installed from a wheel, or copied under another name."""

import importlib.metadata
import os
import shutil
import site
import subprocess
import sys
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from helpers.paths import DATA, PACKAGE, ROOT
from tests.support.files import workbook, write
from tests.support.loopback import LoopbackServer, Response
from tests.support.papers import pdf
from tests.wheels import requirements

# Runs the sample application, with every module named in `absent` made impossible to import.
APPLICATION = """
import runpy, sys
from importlib.machinery import PathFinder

class Without(PathFinder):
    @staticmethod
    def find_spec(name, *where):
        return None if name in {absent} else PathFinder.find_spec(name, *where)

sys.meta_path[sys.meta_path.index(PathFinder)] = Without
runpy.run_path("app.py")["chat"]("notes", "ana", ["What is the sail made of?"])
sys.argv[1:] = ["export", "ana.jsonl", "--user", "ana", "--database", "my_files.db"]
runpy.run_module("my_memory", run_name="__main__")
"""


def run(*command, **settings):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"PYTHONUTF8": "1", **settings}
    done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
    if done.returncode:
        pytest.fail(done.stdout + done.stderr)
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def required(wheel):
    """The distributions that installing the wheel with no extra brings, directly or not."""
    [info] = [path for path in zipfile.Path(wheel).iterdir() if path.name.endswith(".dist-info")]
    seen, waiting = set(), [(importlib.metadata.PathDistribution(info), "")]
    while waiting:
        distribution, extra = waiting.pop()
        for needs in map(Requirement, distribution.requires or []):
            if not needs.marker or needs.marker.evaluate({"extra": extra}):
                new = {(canonicalize_name(needs.name), each) for each in ("", *needs.extras)} - seen
                waiting += [(importlib.metadata.distribution(name), each) for name, each in new]
                seen |= new
    return {name for name, _ in seen}


def test_the_wheel_holds_the_package_its_types_and_its_data_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    code = {path.relative_to(ROOT).as_posix() for path in PACKAGE.rglob("*") if path.suffix in (".py", ".css", ".js")}
    data = {f"helpers/data/{path.relative_to(DATA).as_posix()}" for path in DATA.rglob("*.json*")}
    assert names >= {"helpers/py.typed", *code, *data}
    [outside] = [name for name in names if not name.startswith("helpers/")]
    assert outside.endswith(".data/data/etc/ipython/startup/memory_aware_agents.py")  # which makes %%build known
    assert [name for name in names if name.endswith((".pyc", ".db", ".env"))] == []


def test_pytorch_and_the_notebook_libraries_come_only_with_extras(required):
    heavy = {"torch", "transformers", "sentence-transformers", "ipython", "ipywidgets", "jupyterlab", "matplotlib"}
    assert required >= {"sqlalchemy", "onnxruntime", "tokenizers"}
    assert not required & {*heavy, "datasets", "pyarrow", "pandas"}


def asked_for(computer, macos=0):
    return {Requirement(line).name for line in requirements(computer, macos, "3.12")}


def test_a_student_installs_what_lessons_and_assignments_need_and_no_more():
    names = asked_for("linux-x86_64")
    assert names >= {"jupyterlab", "datasets", "langmem", "pytest", "hypothesis"}
    assert not names & {"torch", "sentence-transformers", "playwright", "psycopg", "pytest-xdist"}


def test_windows_on_arm_is_asked_for_nothing_that_needs_pyarrow_tiktoken_or_psycopg_binary():
    assert not asked_for("win-arm64") & {"datasets", "langmem", "psycopg"}


def test_the_peers_extra_has_all_that_the_speed_benchmark_looks_for():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["optional-dependencies"]
    assert {Requirement(line).name for line in extras["peers"]} >= {"mem0ai", "langgraph", "langchain"}


def test_a_copy_under_another_name_runs_the_application_with_no_extra(required, model_server, embeddings):
    def embed(received):
        vectors = embeddings.embed_documents(received.body["input"])
        return Response({"data": [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]})

    shutil.copytree(PACKAGE, "my_memory")
    write("app.py", (ROOT / "examples" / "ask_my_files.py").read_bytes().replace(b"from helpers", b"from my_memory"))
    write("notes/sail.pdf", pdf("The sail is ripstop nylon."))
    write("notes/gear.xlsx", workbook(gear=[["item", "price"], ["Reel", 30]]))
    providers = importlib.metadata.packages_distributions()
    absent = {module for module, names in providers.items() if required.isdisjoint(map(canonicalize_name, names))}
    model_server.script("Of nylon.")
    with LoopbackServer(embed) as embedder:
        servers = {"OPENAI_BASE_URL": model_server.base_url, "MEMORY_EMBEDDING_BASE_URL": f"{embedder.url}/v1"}
        program = APPLICATION.format(absent=sorted((absent | {"helpers"}) - sys.stdlib_module_names))
        printed = run(sys.executable, "-c", program, MEMORY_EMBEDDING_MODEL="mock", **servers)
    assert "2 new" in printed and "Answer: Of nylon." in printed and "Exported" in printed
    assert "ripstop" in model_server.requests[0].text and "jupyterlab" in absent


@pytest.mark.lessons
def test_the_installed_wheel_runs_the_demo(wheel):
    """The new environment borrows this one's libraries through a .pth file, which does not lead to the checkout."""
    venv.create("env", symlinks=os.name == "posix")
    python = Path("env", "Scripts/python.exe" if os.name == "nt" else "bin/python").absolute()
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", "--no-compile", wheel)
    installed = next(Path("env").glob("**/site-packages/helpers")).resolve()
    write(installed.parent / "libraries.pth", "\n".join(site.getsitepackages()))

    found = run(python, "-c", "import importlib.util; print(importlib.util.find_spec('helpers').origin)")
    assert Path(found.strip()).resolve().parent == installed
    printed = run(python, "-m", "helpers", "demo", MEMORY_RECORDINGS="replay-only")
    assert printed.count("agent> [replayed]") == 5 and "2310.08560" in printed
