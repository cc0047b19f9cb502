"""Choices that an option makes, or else an environment variable."""

import os

from mrclab.errors import InputError, suggest


def setting(given: str | None, variable: str, choices: tuple[str, ...], what: str) -> str:
    """The first choice is the default."""
    value = (given or os.environ.get(variable) or choices[0]).strip().lower()
    if value not in choices:
        raise InputError(
            f"{'' if given else variable + ': '}unknown {what} '{value}'. {suggest(value, choices)}"
        )
    return value
