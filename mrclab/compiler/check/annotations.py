"""Which annotations the built-in compiler knows. P4 allows any, so the others get a warning."""

from collections.abc import Iterable

from mrclab.compiler.parse.tokens import Annotations, Token
from mrclab.compiler.places import Place
from mrclab.errors import suggest

_OBEYED = (
    *("name", "id", "brief", "description", "controller_header", "field_list", "optional"),
    *("priority", "defaultonly", "tableonly"),
    *("max_group_size", "selector_size_semantics", "max_member_weight"),
)
# These only advise an optimiser or a linter.
_HINTS = ("pure", "noSideEffects", "noWarn", "likely", "unlikely")


def ignored_annotations(tokens: Iterable[Token]) -> list[str]:
    """A warning for each, where it first appears."""
    warnings: dict[str, str] = {}
    for token in tokens:
        for name in token.annotations:
            if name in (*_OBEYED, *_HINTS, *warnings) or token.place.is_built_in:
                continue
            hint = suggest(name, _OBEYED)
            text = f"the built-in compiler ignores @{name}.{f' {hint}' if hint.startswith('Did') else ''}"
            warnings[name] = token.place.message("warning: ", text)
    return list(warnings.values())


def annotated_number(annotations: Annotations, name: str, place: Place) -> int | None:
    if name not in annotations:
        return None
    try:
        number = int("".join(annotations[name]), 0)
    except ValueError:
        number = 0
    if not 0 < number < 2**31:
        raise place.error(f"write @{name} with a plain number from 1, like @{name}(7).")
    return number
