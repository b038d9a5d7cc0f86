"""Finds installed fonts for the characters that Matplotlib's own lacks."""

import contextlib
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def add_fallbacks(figure: Figure) -> None:
    for text in figure.findobj(Text):
        if not text.get_text().isascii():
            families = [*text.get_fontfamily(), *map(_family_with, text.get_text())]
            text.set_fontfamily([name for name in dict.fromkeys(families) if name])


@cache
def _family_with(character: str) -> str | None:
    if _has(font_manager.findfont(font_manager.FontProperties()), character):
        return None
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda f: ("Sans" not in f.name, f.name))
    # Last Resort has a box for every character.
    usable = (f for f in fonts if (f.style, f.weight) == ("normal", 400) and "Resort" not in f.name)
    return next((font.name for font in usable if _has(font.fname, character)), None)


def _has(path: str, character: str) -> bool:
    # Matplotlib's list may hold a font that has since been removed.
    with contextlib.suppress(OSError, RuntimeError):
        return bool(font_manager.get_font(path).get_char_index(ord(character)))
    return False
