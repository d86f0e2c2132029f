"""Jupyter notebooks."""

from typing import Any

from .archives import reported_as_damage
from .content import Block, Content, Options
from .decoding import decode, tidy
from .documents import library
from .outline import Outline
from .prose import add_markdown, without_inline_files
from .typography import image_mark
from .web_pages import add_html


def read_notebook(data: bytes, options: Options, content: Content) -> None:
    """Add a part for each cell, with the text that it printed."""
    nbformat = library("nbformat")
    text = decode(data, options.encoding, content.warnings)
    outline = Outline(content)
    with reported_as_damage("notebook"):
        for number, cell in enumerate(nbformat.convert(nbformat.reader.reads(text), 4).cells, 1):
            outline.metadata["cell"] = number
            if cell.cell_type == "markdown":
                add_markdown(cell.source, outline)
            else:
                for block in _code_blocks(cell):
                    outline.add(block)
            outline.end_part(is_last=False, with_title=cell.cell_type == "markdown")
        outline.end_part()


def _code_blocks(cell: Any) -> list[Block]:
    """Return a cell's code and its outputs. A table stays one, so that each piece of it gets its header."""
    printed: list[Block] = []
    for output in cell.get("outputs", []):
        for block in _output_blocks(output):
            if printed and isinstance(printed[-1], str) and isinstance(block, str):
                printed[-1] += f"\n{block}"
            else:
                printed.append(block)
    if printed and isinstance(printed[0], str):
        printed[0] = f"Output:\n{printed[0]}"
    elif printed:
        printed.insert(0, "Output:")
    return [without_inline_files(tidy(block)) if isinstance(block, str) else block for block in [cell.source, *printed]]


def _output_blocks(output: Any) -> list[Block]:
    """Return an output in the form that Jupyter would show. A picture leaves only a mark."""
    if output.output_type == "error":
        return [f"{output.ename}: {output.evalue}"]
    forms = output.get("data", {})
    if "text/html" in forms:
        add_html(forms["text/html"], page := Content())
        return [block for part in page.parts for block in (part.headings.strip(), *part.blocks) if block]
    if any(form.startswith("image/") for form in forms):
        return [image_mark()]
    text = output.get("text") or forms.get("text/markdown") or forms.get("text/latex") or forms.get("text/plain", "")
    return [text] if text.strip() else []
