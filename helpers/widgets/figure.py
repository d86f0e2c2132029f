"""A matplotlib figure with a caption, in the look of the panels."""

import base64
import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from IPython.display import DisplayHandle

from ..errors import InvalidInputError
from ..text import one_line
from ..views.markup import Html, frame, muted, tag
from ..views.terminal import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK = "#1f2937"
FAINT = "#d5d9e0"
DOTS_PER_INCH = 100

# One image serves both themes: in a dark one, the browser swaps light for dark and keeps the hues.
IN_THE_DARK = Html(
    "<style>[data-jp-theme-light=false] .jp-OutputArea-child:has(.memory-plot) + .jp-OutputArea-child img"
    "{filter:invert(0.933) hue-rotate(180deg)}</style>"
)


@dataclass(frozen=True, repr=False)
class Plot:
    """A matplotlib figure with a title and a caption, which suits both of JupyterLab's themes."""

    figure: "Figure"
    title: str
    caption: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an image, in the format that the file's ending names."""
        try:
            self._write(path)
        except (OSError, ValueError) as error:
            raise InvalidInputError(f"Cannot save the plot as {path} ({error}). Choose another path.") from None

    def _write(self, target: Any) -> None:
        with any_script():
            self.figure.savefig(target, dpi=DOTS_PER_INCH)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self._write(image)
        return image.getvalue()

    def _ipython_display_(self) -> None:
        caption = tag("div", tag("b", self.title), " ", muted(self.caption), css_class="memory-plot")
        DisplayHandle().display({"text/html": frame(caption, IN_THE_DARK), "text/plain": self.title}, raw=True)
        image = base64.b64encode(self._repr_png_()).decode()
        DisplayHandle().display({"image/png": image, "text/plain": repr(self)}, raw=True)

    def __repr__(self) -> str:
        return f"<Plot: {self.title}>"


@contextmanager
def any_script() -> Iterator[None]:
    """Draw a box, and give no warning, for each letter that the font lacks."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def new_axes(height: float, width: float = 9.5) -> tuple["Figure", "Axes"]:
    """Make a figure of its own, which pyplot neither keeps nor shows a second time."""
    from matplotlib.figure import Figure  # slow to import

    figure = Figure(figsize=(width, height), layout="constrained", facecolor="white")
    axes = figure.subplots()
    axes.set_facecolor("white")
    axes.spines[:].set_visible(False)
    axes.tick_params(labelsize=12, length=0, colors=INK)
    return figure, axes


def add_legend(figure: "Figure", columns: int = 4) -> None:
    """Put the key below the plot."""
    figure.legend(loc="outside lower center", ncols=columns, frameon=False, fontsize=12, labelcolor=INK)


def label(text: str, width: int) -> str:
    """Prepare stored text for a figure, where a pair of dollar signs would start a formula."""
    return printable(one_line(text, width)).replace("$", r"\$")
