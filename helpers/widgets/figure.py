"""A matplotlib figure with a caption, in the look of the panels."""

import base64
import io
import logging
import os
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from IPython.display import DisplayHandle

from ..errors import InvalidInputError
from ..views.markup import Html, frame, muted, tag
from ..views.terminal import printable
from .fonts import fonts_for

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
    """Draw with no warning that a font has no bold, or that none has a letter. The caption reports the second."""
    logger = logging.getLogger("matplotlib.font_manager")

    def is_not_about_weight(record: logging.LogRecord) -> bool:
        return "font weight" not in record.getMessage()

    logger.addFilter(is_not_about_weight)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            yield
    finally:
        logger.removeFilter(is_not_about_weight)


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
    """Put the key below the plot, in as many `columns` as fit."""
    _, keys = figure.axes[0].get_legend_handles_labels()
    families, _ = fonts_for(keys)
    style: dict[str, Any] = {"frameon": False, "labelcolor": INK, "prop": {"family": families, "size": 12}}
    with any_script():
        for count in range(columns, 0, -1):
            legend = figure.legend(loc="outside lower center", ncols=count, **style)
            if count == 1 or legend.get_window_extent().width <= figure.bbox.width:
                break
            legend.remove()


def finish(figure: "Figure", title: str, caption: str) -> Plot:
    """Give a figure's texts fonts that can draw them, and return it as a plot."""
    from matplotlib.text import Text

    texts = figure.findobj(Text)
    families, missing = fonts_for(text.get_text() for text in texts)
    for text in texts:
        text.set_fontfamily(families)
    if missing:
        caption += (
            " Some letters show as boxes. Install a font that has them, such as Noto Sans, and restart the kernel."
        )
    return Plot(figure, title, caption)


def label(text: str, width: int) -> str:
    """Cut stored text to the width of so many Latin letters, and escape dollar signs, which would start a formula."""
    line = printable(" ".join(text.split()))
    used = 0
    for place, letter in enumerate(line):
        used += 2 if unicodedata.east_asian_width(letter) in ("W", "F") else 1
        if used > width:
            line = line[: place - 1].rstrip() + "…"
            break
    return line.replace("$", r"\$")
