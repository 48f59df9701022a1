"""The one kind of error that users see, and help with its wording."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

MOST_LISTED = 15
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


class ResampleError(Exception):
    """A config or its data was refused. The message names the key, the cause and the likely fix."""

    status = 2  # the command's exit status

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the traceback, which says nothing about a user's config."""
        return [f"{type(self).__name__}: {self}"]


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence that offers the closest choice, or else all of them."""
    known = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(str(word).casefold(), known, n=1):
        return f'Did you mean "{known[close[0]]}"?'
    return f"Choose from: {listed(known.values())}." if known else "There is none to choose from."


def listed(names: Iterable[object], most: int = MOST_LISTED) -> str:
    """Names joined by commas, or by semicolons if they hold commas themselves, and cut short where there are many."""
    words = [str(name) for name in names]
    joint = "; " if any(", " in word for word in words[:most]) else ", "
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return joint.join(words[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """On one line, and with no code that a terminal would obey."""
    return CONTROL.sub(" ", text)
