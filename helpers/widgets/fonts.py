"""Finding installed fonts for the letters that matplotlib's own font lacks."""

from collections.abc import Iterable, Iterator

DEFAULT_FAMILY = "DejaVu Sans"


def fonts_for(texts: Iterable[str]) -> tuple[list[str], set[str]]:
    """Return font families that together can draw these texts, and the letters that no installed font has."""
    from matplotlib import font_manager  # slow to import

    default = font_manager.get_font(font_manager.findfont(DEFAULT_FAMILY)).get_charmap()
    missing = {letter for text in texts for letter in text if letter.isprintable() and ord(letter) not in default}
    families = [DEFAULT_FAMILY]
    if not missing:
        return families, missing
    # The fonts with the most of these letters come first, so that one word is not drawn in several.
    for family, letters in sorted(_fonts_with(missing), key=lambda font: -len(font[1])):
        if letters & missing:
            families.append(family)
            missing = missing - letters
    return families, missing


def _fonts_with(letters: set[str]) -> Iterator[tuple[str, set[str]]]:
    """Yield each installed font that has some of these letters, with those that it has."""
    from matplotlib import font_manager, ft2font

    known = {font.fname for font in font_manager.fontManager.ttflist}
    for path in sorted(font_manager.findSystemFonts()):
        try:
            font = ft2font.FT2Font(path)
        except (OSError, RuntimeError):  # another program's damaged font must not stop a plot
            continue
        is_placeholder = font.family_name.replace(" ", "").lstrip(".").startswith("LastResort")  # it draws only boxes
        charmap = font.get_charmap()
        found = {letter for letter in letters if ord(letter) in charmap}
        if found and font.scalable and not is_placeholder:
            if path not in known:  # it was installed after matplotlib made its list
                font_manager.fontManager.addfont(path)
            yield font.family_name, found
