"""Getting ready, and opening the lessons."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from ...errors import ModelError
from ...models.embeddings import load_embeddings
from ...models.hub import cached_onnx, download_onnx
from ...paths import ROOT
from ...retrieval.rerank import load_reranker
from ...settings import load_settings
from .checkout import course_folder
from .hub import cached_snapshot, hub_name

DEFAULTS = Path(__file__).with_name("jupyter")  # no question about news, docs shown rendered, long lines wrapped
# Nothing is fetched, so a bad connection cannot hold JupyterLab up.
OFFLINE = [
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]


def lab(context: typer.Context) -> None:
    """Open JupyterLab on lesson 00 (the default command). Other options, such as --port, go to JupyterLab."""
    first = min(course_folder("lessons").glob("00_*.ipynb")).relative_to(ROOT).as_posix()
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"  # this environment's kernel, and not one installed for the user
    os.environ["JUPYTER_CONFIG_PATH"] = os.pathsep.join(filter(None, [os.getenv("JUPYTER_CONFIG_PATH"), str(DEFAULTS)]))
    options = [f"--ServerApp.root_dir={ROOT}", "--ip=127.0.0.1", f"--LabApp.default_url=/lab/tree/{first}"]
    if sys.platform != "win32" and os.geteuid() == 0:
        options.append("--allow-root")  # in a container

    from jupyterlab.labapp import LabApp

    LabApp.launch_instance([*options, *OFFLINE, *context.args])


def setup(
    repair: Annotated[bool, typer.Option("--repair", help="Install missing packages, and correct versions.")] = False,
) -> None:
    """Build the environment and fetch two small models, so that the lessons then need no network."""
    # course.py has done the building, and the repair, before it hands over.
    name = hub_name(load_settings().embedding_model)
    if cached_snapshot(name) and not cached_onnx(name):  # only PyTorch's files are here, which are slow to load
        try:
            download_onnx(name)
        except ModelError:
            print(f"The faster ONNX files of {name} could not be fetched. Run this again when you are online.")
    embeddings = load_embeddings()
    load_reranker()("memory", ["memory"])
    print(f"Ready. {embeddings!r} gives vectors of {len(embeddings.embed_query('memory'))} numbers.")
