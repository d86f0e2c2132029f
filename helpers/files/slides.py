"""Slides. docling keeps no styles of theirs, so those that change a meaning are first written into the text."""

from functools import partial
from typing import Any

from ..text import one_line
from .archives import edited_copy, office_archive
from .content import Content, Options
from .documents import add_items, children, library, parse, text_of
from .outline import Outline
from .typography import styled

TEXT_PARTS = r"ppt/(slides|notesSlides)/[^/]+\.xml"
LEFT_OUT = {"relIds": "SmartArt diagrams were left out.", "oleObj": "Embedded files were left out."}


def read_slides(data: bytes, options: Options, content: Content) -> None:
    """Add a part for each slide that is shown, with its speaker notes. The slide's number is its `page`."""
    library("docling")
    hidden = []
    with office_archive(data, "presentation") as archive:
        document = parse(edited_copy(archive, TEXT_PARTS, partial(_edit, warnings=content.warnings)), "pptx")
        for group in (reference.resolve(document) for reference in document.body.children):
            if group.label != "chapter":
                continue
            number = int(group.name.removeprefix("slide-")) + 1
            if group.content_layer == "body":
                _add_slide(group, document, Outline(content, page=number, title=None))
            else:
                hidden.append(str(number))
    if hidden:
        content.warnings.append(f"Hidden slides were left out: {one_line(', '.join(hidden))}.")


def _add_slide(slide: Any, document: Any, outline: Outline) -> None:
    items = children(slide, document)
    if title := " ".join(text_of(item, document) for item in items if item.label == "title").strip():
        outline.add_heading(1, title)
    add_items([item for item in items if item.label != "title"], document, outline)
    for notes in children(slide, document, "notes"):
        if notes.label == "text":
            outline.add(f"Speaker notes: {text_of(notes, document)}")
    outline.end_part()


def _edit(root: Any, warnings: list[str]) -> None:
    for tag, warning in LEFT_OUT.items():
        if root.find(f".//{{*}}{tag}") is not None and warning not in warnings:
            warnings.append(warning)
    for style in root.iterfind(".//{*}r/{*}rPr"):
        baseline = float(style.get("baseline", "0").rstrip("%"))
        position = "superscript" if baseline > 0 else "subscript"
        is_struck = style.get("strike", "noStrike") != "noStrike"
        for text in style.itersiblings("{*}t"):
            text.text = styled(text.text or "", is_struck, position if baseline else None)
    for line_break in list(root.iter("{*}br")):  # docling would make a space of it
        namespace = line_break.tag.removesuffix("br")
        line_break.tag = f"{namespace}r"
        line_break.append(line_break.makeelement(f"{namespace}t"))
        line_break[-1].text = "\n"
