"""Fonts for the letters that matplotlib's own lacks, such as Japanese ones."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, findSystemFonts, fontManager, get_font, ttfFontProperty
from matplotlib.text import Text

FAMILY = "DejaVu Sans"


def families(text: str) -> list[str]:
    """The font families that draw this text, in the order to try them."""
    return [FAMILY, *_fallbacks(_lacking(text, _file(FAMILY)))]


def has_boxes(figure: Figure) -> bool:
    """Whether a drawn figure has a letter that no font here has."""
    labels = figure.findobj(Text)
    letters = frozenset("".join(label.get_text() for label in labels))
    for family in labels[0].get_fontfamily():
        letters = _lacking(letters, _file(family))
    return bool(letters)


def _file(family: str) -> str:
    return findfont(FontProperties(family=[family]))


def _lacking(letters: Iterable[str], path: str) -> frozenset[str]:
    font = get_font(path)
    return frozenset(letter for letter in set(letters) if letter.isprintable() and not font.get_char_index(ord(letter)))


@cache
def _fallbacks(letters: frozenset[str]) -> list[str]:
    """The system is asked afresh, as matplotlib's list lacks any font that was installed after it."""
    found = []
    for path in sorted(findSystemFonts(), key=lambda path: ("sans" not in path.lower(), path)) if letters else ():
        with suppress(OSError, RuntimeError):  # a damaged font, or one of bitmaps
            if (rest := _lacking(letters, path)) != letters and _is_plain(path):
                fontManager.addfont(path)
                found.append(ttfFontProperty(get_font(path)).name)
                letters = rest
    return found


def _is_plain(path: str) -> bool:
    """Upright and of normal weight. A last-resort font has every letter, but as a box."""
    font = ttfFontProperty(get_font(path))
    return (
        font.style == "normal"
        and font.weight in (400, "normal")
        and "lastresort" not in font.name.lower().replace(" ", "")
    )
