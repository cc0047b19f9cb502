"""The errors that a user is meant to read. The command line prints them with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class MrclabError(Exception):
    """The machine lacks something, or a run could not go on."""

    exit_status = 1


class InputError(MrclabError, ValueError):
    """A file, option or argument is wrong. The message gives the place, the cause and the fix."""

    exit_status = 2


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or else lists them."""
    known = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(str(word).lower(), known, n=1, cutoff=0.65):
        return f"Did you mean '{known[close[0]]}'?"
    names = list(known.values())
    if len(names) > 16:
        names = [*names[:10], "...", names[-1]]
    return f"Choose from: {', '.join(names)}." if names else "There are none."
