"""What a sweep varies: the experiment's `sweep:` key, and `--over`."""

import copy
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from math import prod
from pathlib import Path
from typing import Any

from mrclab.errors import InputError
from mrclab.inputs.document import Document, parse_document
from mrclab.spec.experiment import Overrides, set_value

MAX_POINTS = 10_000
SEED = "seed"

Over = Mapping[str, Iterable[Any]] | Sequence[str]  # {"seed": [1, 2]}, or "seed=1,2" as on the command line
Label = str | int | float | bool


@dataclass(frozen=True)
class Choice:
    """One value of one key."""

    key: str
    value: Any
    place: str  # where it was written
    folder: Path  # what a path in it starts from

    @property
    def label(self) -> Label:
        return self.value if isinstance(self.value, Label) else _flow(self.value)

    def apply(self, document: Document) -> None:
        set_value(document, self.key, copy.deepcopy(self.value), self.place, self.folder)


Axes = dict[str, list[Choice]]


def _flow(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_flow, value)) + "]"
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)


def describe(values: Mapping[str, Label]) -> str:
    return ", ".join(f"{key}={value}" for key, value in values.items())


def read_axes(document: Document, over: Over, overrides: Overrides) -> Axes:
    """`--set` pins a key that the file sweeps, and `--over` replaces its list."""
    pinned = {key.partition("=")[0].strip().lower() for key in overrides}
    axes = {
        key.lower(): [
            Choice(key, value, document.places.get(("sweep", key.lower(), i), document.name), document.folder)
            for i, value in enumerate(values[: MAX_POINTS + 1])
        ]
        for key, values in (document.data.get("sweep") or {}).items()
        if key.lower() not in pinned
    }
    given: set[str] = set()
    for key, values, place in _given(over):
        if key.lower() in given | pinned:
            raise InputError(f"{place}: '{key}' is given twice. Put all its values in one --over.")
        if not values:
            raise InputError(f"{place}: list the values to try, like seed=1,2,3.")
        given.add(key.lower())
        axes[key.lower()] = [Choice(key, value, place, Path.cwd()) for value in values]
    if not axes:
        raise InputError(
            f"{document.name}: nothing to sweep. Add a key like `sweep: {{seed: [1, 2, 3]}}`, or --over seed=1,2,3."
        )
    for key, choices in axes.items():
        if key.partition(".")[0] in ("sweep", "description", "format"):
            raise InputError(f"{choices[0].place}: '{key}' does not change a run. Sweep another key.")
    if prod(map(len, axes.values())) > MAX_POINTS:
        longest = max(axes.values(), key=len)[0]
        raise InputError(
            f"{longest.place}: the sweep has more than the limit of {MAX_POINTS:,} points. "
            f"Try fewer values of '{longest.key}', or split the sweep."
        )
    return {SEED if key == SEED else choices[0].key: choices for key, choices in axes.items()}


def _given(over: Over) -> Iterable[tuple[str, list[Any], str]]:
    if isinstance(over, Mapping):
        for key, values in over.items():
            if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
                raise InputError(f"over['{key}']: list the values to try, like [{values!r}].")
            yield key, list(islice(values, MAX_POINTS + 1)), f"over['{key}']"
        return
    for text in [over] if isinstance(over, str) else over:
        key, equals, listed = text.partition("=")
        place = f"--over {text if len(text) <= 80 else text[:77] + '...'}"
        if not equals or not key.strip():
            raise InputError(f"{place}: write it as key=value,value, like --over seed=1,2,3.")
        parsed = parse_document(f"[{listed}]", place).data
        if not isinstance(parsed, list):
            raise InputError(f"{place}: check the brackets.")
        yield key.strip(), parsed, place
