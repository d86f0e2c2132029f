"""Interactive views of an agent's memory, for JupyterLab."""

from importlib.util import find_spec

from ..errors import HelpersError

if _missing := [name for name in ("ipywidgets", "matplotlib", "networkx") if not find_spec(name)]:
    raise HelpersError(f"The widgets need more libraries. Install them with: pip install {' '.join(_missing)}")

from .browser import MemoryBrowser
from .changes import Snapshot
from .chat import ChatPanel
from .plots import plot_context, plot_embeddings, plot_entities
from .switches import MemorySwitches
from .trace import TracePanel, save_trace

__all__ = [
    "ChatPanel",
    "MemoryBrowser",
    "MemorySwitches",
    "Snapshot",
    "TracePanel",
    "plot_context",
    "plot_embeddings",
    "plot_entities",
    "save_trace",
]
