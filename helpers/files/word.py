"""Word files. docling misses the effect of styles and the places of notes, so those are first written into the text."""

import re
import zipfile
from typing import Any

from ..text import one_line
from .archives import edited_copy, office_archive, read_xml
from .content import Content, Options
from .documents import add_items, children, library, parse, text_of
from .outline import Outline
from .typography import image_mark, styled

TEXT_PARTS = r"word/(document|header|footer|numbering)\d*\.xml"
NOTES = ("footnote", "endnote", "comment")
# The warning that each of these elements calls for.
WARNINGS = {
    "ins del moveTo": "It has tracked changes, and was read as if they were all accepted.",
    "oMath": "Equations were written as LaTeX.",
    "relIds": "SmartArt diagrams were left out.",
    "OLEObject altChunk": "Embedded files were left out.",
}


def read_word(data: bytes, options: Options, content: Content) -> None:
    """Add a part for each heading of a Word file, with its tracked changes accepted."""
    library("docling")
    with office_archive(data, "Word file") as archive:
        editor = _Editor(archive)
        document = parse(edited_copy(archive, TEXT_PARTS, editor.edit), "docx")
        outline = Outline(content)
        add_items(children(document.body, document), document, outline)
        outline.end_part()
        furniture = children(document.body, document, "furniture")
        margins = [item for item in furniture if item.label not in ("footnote", "inline")]  # the rest is notes
        lines = dict.fromkeys(text_of(item, document) for item in margins)
    content.add("\n".join(lines).strip(), section="Header and footer")
    content.warnings += editor.warnings.values()


class _Editor:
    """Rewrites the runs of a Word file so that their plain text says what Word shows."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.warnings: dict[str, str] = {}
        styles = read_xml(archive, "word/styles.xml").iterfind("{*}style")
        self._styles = {_attribute(style, "styleId"): style for style in styles}
        self._notes: dict[tuple[str, str | None], str] = {}
        for kind in NOTES:
            root = read_xml(archive, f"word/{kind}s.xml")
            self.edit(root)
            for note in root.iterfind(f"{{*}}{kind}"):
                paragraphs = ["".join(paragraph.itertext("{*}t")).strip() for paragraph in note.iter("{*}p")]
                self._notes[kind, _attribute(note, "id")] = " ".join(filter(None, paragraphs))

    def edit(self, root: Any) -> None:
        """Leave out hidden text, mark raised and struck-out text, and put each note where it is referred to."""
        for tags, warning in WARNINGS.items():
            if next(root.iter(*(f"{{*}}{tag}" for tag in tags.split())), None) is not None:
                self.warnings[tags] = warning
        for pattern in root.iter("{*}lvlText"):
            # docling follows a number's pattern, such as "%1.%2" or "(%1)", only if it has more than punctuation.
            for name, value in pattern.items():
                pattern.set(name, value.replace("%", "\u200b%"))
        for run in list(root.iter("{*}r")):
            if "wordprocessingml" in run.tag:  # an equation has runs of its own
                self._edit_run(run)

    def _edit_run(self, run: Any) -> None:
        looks = self._looks(run)
        if _is_on(looks, "vanish"):
            if hidden := "".join(run.itertext("{*}t")).strip():
                self.warnings.setdefault("hidden", f"Hidden text was left out, such as {one_line(hidden, 60)!r}.")
            run.clear()
        is_struck = _is_on(looks, "strike") or _is_on(looks, "dstrike")
        for child in list(run):
            name = child.tag.rpartition("}")[2]
            kind = name.removesuffix("Reference")
            if name == "t":
                child.text = styled(child.text or "", is_struck, looks.get("vertAlign"))
            elif kind in NOTES:
                _replace_with_text(child, run, f" [{kind}: {self._notes.get((kind, _attribute(child, 'id')), '')}]")
            elif name == "drawing" and child.find("*/{*}graphic/*/{*}pic") is not None:
                about = child.find("*/{*}docPr")
                _replace_with_text(child, run, image_mark(None if about is None else about.get("descr")))

    def _looks(self, run: Any) -> dict[str, str | None]:
        """Return a run's properties. Its own overrule those of its style, which overrule those of its paragraph's."""
        paragraph = next(run.iterancestors("{*}p"), run)
        holders = [run]
        for reference in (run.find("{*}rPr/{*}rStyle"), paragraph.find("{*}pPr/{*}pStyle")):
            while (style := self._styles.get(_attribute(reference, "val"))) is not None and style not in holders:
                holders.append(style)
                reference = style.find("{*}basedOn")
        properties = [element for holder in reversed(holders) for element in holder.iterfind("{*}rPr/*")]
        return {element.tag.rpartition("}")[2]: _attribute(element, "val") for element in properties}


def _is_on(looks: dict[str, str | None], name: str) -> bool:
    return name in looks and looks[name] not in ("0", "false", "off")


def _attribute(element: Any, name: str) -> str | None:
    """Return an attribute that is in the namespace of its element."""
    return None if element is None else element.get(re.sub(r"[^}]*$", name, element.tag, count=1))


def _replace_with_text(element: Any, run: Any, text: str) -> None:
    element.clear()
    element.tag = run.tag.removesuffix("r") + "t"
    element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
    element.text = text
