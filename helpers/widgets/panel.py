"""What every panel shares: its look, the reporting of errors, and what it leaves in the saved notebook."""

import sys
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from importlib.resources import files
from typing import Any
from weakref import WeakSet

import ipywidgets
from IPython.display import HTML, DisplayHandle

from ..errors import HelpersError
from ..views.markup import Html, fold, frame, join, muted, problem, verbatim

STYLE = (files(__package__) / "panel.css").read_text(encoding="utf-8")

# A live panel hides its static copy. Without one, the copy hides JupyterLab's "model not found" in the output above.
ONE_OR_THE_OTHER = (
    "<style>:is(.jp-OutputArea,body:not(:has(.jp-OutputArea))):has(.live-{id}) .copy-{id}{{display:none}}"
    ".jp-OutputArea-child:has(+ .jp-OutputArea-child .copy-{id}):not(:has(.live-{id})){{display:none}}</style>"
    '<div class="copy-{id}">{copy}</div>'
)
NOT_SAVED = (
    "Run this cell to open the panel. What it showed is not saved in the notebook, "
    "so that forgotten text cannot stay here."
)

_OPEN_PANELS: "WeakSet[Panel]" = WeakSet()


class Panel(ABC):
    """An interactive view in a notebook. `panel.widget` is the ipywidget, for use in a layout of your own."""

    def __init__(self) -> None:
        self._problem = Pane()  # a subclass puts this beside its controls, so that an error is in sight
        self._copies: list[DisplayHandle] = []
        self.widget = column(css="memory-panel")
        self.widget.add_class(f"live-{self.widget.model_id}")

    def _lay_out(self, *children: ipywidgets.Widget) -> None:
        """Fill the panel. From now on, it is told when something may have been forgotten."""
        self.widget.children = (ipywidgets.HTML(f"<style>{STYLE}</style>"), *children)
        _OPEN_PANELS.add(self)

    @abstractmethod
    def _static(self) -> Html:
        """Return what the panel shows now, without its controls."""

    @abstractmethod
    def _drop_forgotten(self, ids: Collection[str]) -> bool:
        """Stop showing what has been forgotten or edited, and say whether there was any. See `update_panels`."""

    def static_copy(self) -> HTML:
        """Return what the panel shows now, as an ordinary output. Forgetting does not reach it."""
        return HTML(self._repr_html_())

    def _repr_html_(self) -> str:
        return frame(self._static())

    def _ipython_display_(self) -> None:
        # Two outputs, because a front end picks one form from each, and never falls back when a widget is gone.
        live = {**self.widget._repr_mimebundle_(), "text/html": "<span></span>", "text/plain": ""}
        DisplayHandle().display(live, raw=True)
        shell = sys.modules["IPython"].get_ipython()
        copy = DisplayHandle()
        if _is_unattended(shell):
            copy.display(self._copy(), raw=True)
            self._copies.append(copy)
        else:  # once a page has been reloaded, no kernel can change its outputs, so they must hold no stored text
            copy.display(self._stand_in(frame(muted(NOT_SAVED)), f"<{type(self).__name__}>"), raw=True)
        if shell:
            shell.events.register("post_run_cell", _after_cell)  # IPython ignores a second registration

    def _copy(self) -> dict[str, str]:
        return self._stand_in(self._repr_html_(), repr(self))

    def _stand_in(self, html: str, text: str) -> dict[str, str]:
        """Return an output that shows only where the live panel does not."""
        return {"text/html": ONE_OR_THE_OTHER.format(id=self.widget.model_id, copy=html), "text/plain": text}

    def _update_copies(self) -> None:
        for copy in self._copies:
            copy.update(self._copy(), raw=True)

    def _guarded(self, action: Callable[[], object]) -> Callable[..., None]:
        """Return a callback that shows its errors in the panel. ipywidgets would only write them to a log."""

        def callback(*_: object) -> None:
            self._problem.show()
            try:
                action()
            except Exception as error:
                self._problem.show(self._explain(error))
            self._update_copies()

        return callback

    def _explain(self, error: Exception) -> Html:
        """Return what the panel says of an error."""
        if isinstance(error, HelpersError):
            return problem(error)
        return join(problem(error), fold("Traceback", verbatim("".join(traceback.format_exception(error)))))

    def _on_click(self, clicked: ipywidgets.Button, action: Callable[[], object]) -> None:
        clicked.on_click(self._guarded(action))

    def _on_change(self, control: ipywidgets.Widget, action: Callable[[], object]) -> None:
        control.observe(self._guarded(action), "value")


def update_panels(ids: Collection[str] = ()) -> None:
    """Take forgotten text out of every open panel, and out of its copy in the notebook.

    `ids` are records that are known to have been forgotten or edited. A panel that has a memory also looks there.
    """
    for panel in list(_OPEN_PANELS):
        try:
            if panel._drop_forgotten(ids):
                panel._update_copies()
        except HelpersError as error:  # its memory has been closed, for instance, which must not stop the others
            panel._problem.show(problem(error))


def _is_unattended(shell: Any) -> bool:
    """Say whether a program such as nbconvert is running the notebook. It tells the kernel that nobody can type."""
    request = shell.get_parent() if hasattr(shell, "get_parent") else {}
    return request.get("content", {}).get("allow_stdin") is False


def _after_cell(result: object) -> None:
    update_panels()


class Pane(ipywidgets.HTML):
    """An area of a panel. Plain strings are escaped on their way in."""

    def __init__(self) -> None:
        super().__init__()
        self.add_class("pane")
        self.content = Html()

    def show(self, *parts: object) -> None:
        """Replace what the pane shows. With no parts, it is emptied and takes no room."""
        self.content = join(*parts)
        self.value = self.content and frame(self.content)


def column(*children: ipywidgets.Widget, css: str = "column") -> ipywidgets.VBox:
    """Put widgets one below another."""
    return ipywidgets.VBox(children).add_class(css)


def row(*children: ipywidgets.Widget, css: str = "controls") -> ipywidgets.HBox:
    """Put widgets side by side."""
    return ipywidgets.HBox(children).add_class(css)


def button(label: str, style: str = "") -> ipywidgets.Button:
    """Make a button. Its style is "primary", "danger" or none."""
    return ipywidgets.Button(description=label, button_style=style)


def set_visible(widget: ipywidgets.Widget, visible: object) -> None:
    """Show or hide a widget."""
    widget.layout.display = None if visible else "none"


def set_options(control: Any, options: list[tuple[str, Any]], wanted: object = None) -> None:
    """Refill a list of labels and values, and select the wanted value, or else the first."""
    values = [value for _, value in options]
    control.options = options
    if wanted in values:
        control.index = values.index(wanted)
    else:
        control.index = 0 if values else None
