"""Plain text for the styles that change a meaning: 10³ is not 103, and a struck-out price no longer holds."""

import re

_ON_THE_LINE = "0123456789+-−=()"
_RAISED = str.maketrans(_ON_THE_LINE, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾")
_LOWERED = str.maketrans(_ON_THE_LINE, "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎")
_CLEAR_AS_IT_IS = re.compile(r"st|nd|rd|th|er|re|e|ème|\[.*\]|\W*")  # 1st, 1er, a footnote's [1], or a sign such as ®


def superscript(text: str) -> str:
    """Return raised text as ³, or as ^(n+1) where Unicode lacks the characters."""
    return text if _CLEAR_AS_IT_IS.fullmatch(text.strip()) and not _is_signs(text) else _shifted(text, _RAISED, "^")


def subscript(text: str) -> str:
    """Return lowered text as ₂, or as _(max) where Unicode lacks the characters."""
    return _shifted(text, _LOWERED, "_")


def struck_out(text: str) -> str:
    """Return text with each line between ~~ marks, which is how Markdown strikes it out."""
    return re.sub(r"\S(?:.*\S)?", r"~~\g<0>~~", text)


def styled(text: str, struck: bool, position: str | None) -> str:
    """Return a run of text in its style. The `position` is "superscript", "subscript" or anything else."""
    if position == "superscript":
        text = superscript(text)
    elif position == "subscript":
        text = subscript(text)
    return struck_out(text) if struck else text


def image_mark(description: str | None = None) -> str:
    """Return the mark that a picture leaves in the text."""
    words = " ".join((description or "").split())
    return f"[image: {words}]" if words else "[image]"


def _is_signs(text: str) -> bool:
    return set(text.strip()) <= set(_ON_THE_LINE)


def _shifted(text: str, characters: dict[int, int], mark: str) -> str:
    if _is_signs(text):
        return text.translate(characters)
    return text.replace(text.strip(), f"{mark}({text.strip()})")
