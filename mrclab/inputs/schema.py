"""The base of every file schema, and the turning of a failed check into a placed message."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from mrclab.errors import InputError, suggest
from mrclab.inputs.document import Document, Key, PlacedError, user_path


def _whole_number(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?[eE]\+?[0-9]{1,2}", value):  # in quotes
        value = float(value)
    if isinstance(value, bool):
        raise InputError(f"expected a whole number, not {str(value).lower()}.")
    if isinstance(value, float) and abs(value) >= 2**63:
        raise InputError(f"{value:g} is too large. Check the exponent.")
    return value


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def split_nodes(text: str) -> list[str]:
    """The names in a link or a path, however mrclab prints it: `a-b`, `a>b`, `a -> b` or `a b`."""
    return re.sub(r"<->|[->,]", " ", text).split()


def has_arrow(nodes: Any) -> bool:
    """Whether a link, as it was written, points one way."""
    parts = nodes if isinstance(nodes, list | tuple) else [nodes]
    return any(isinstance(part, str) and ">" in part.replace("<->", "") for part in parts)


def _hops(value: Any) -> Any:
    parts = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(part, str) for part in parts):
        return value
    names = split_nodes(" ".join(parts).lower())
    return {"all links": ["all"], "all uplinks": ["uplinks"]}.get(" ".join(names), names)


def _both_ways(value: Any) -> Any:
    if has_arrow(value):
        raise InputError("a link is the same in both directions here. Write it with no arrow, like l1-s1.")
    return value


def _name(value: Any) -> Any:
    if not (0 < len(str(value)) <= 80 and str(value).isprintable()) or {".", "*"} & set(str(value)):
        raise InputError(
            "a name is 1 to 80 characters, with no '.' or '*': keys like flows.NAME.bytes use those."
        )
    return value


Name = Annotated[str, BeforeValidator(_name)]
Whole = Annotated[int, BeforeValidator(_whole_number)]
Word = Annotated[str, BeforeValidator(_word)]  # letter case does not matter
Words = Annotated[tuple[Word, ...], BeforeValidator(_listed)]  # a list, or "h1 h2", or just h1
Hops = Annotated[tuple[Word, ...], BeforeValidator(_hops)]  # a link or a path: a list, or as it is printed
TwoWayLink = Annotated[Hops, BeforeValidator(_both_ways)]


def refuse_unknown(data: dict[Any, Any], keys: Sequence[str]) -> None:
    for key in data:
        name = str(key).strip().lower()
        if name not in keys:
            if ":" in name:
                raise PlacedError((key,), "unknown key. Put a space after the colon.")
            raise PlacedError((key,), f"unknown key. {suggest(name, dict.fromkeys(keys))}")


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        refuse_unknown(data, [field.alias or name for name, field in cls.model_fields.items()])
        return {str(key).strip().lower(): value for key, value in data.items() if value is not None}

    @classmethod
    def check(cls, data: Any) -> Self:
        """Validate plain data. A failure is a PlacedError about its first problem."""
        try:
            return cls.model_validate(data)
        except ValidationError as failure:
            raise _explain(failure.errors()[0]) from None

    def plain(self) -> dict[str, Any]:
        """Data that `check` reads back as the same thing."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


def one_of(value: str, choices: Any, what: str, key: Key) -> None:
    if value not in choices:
        raise PlacedError(key, f"unknown {what} '{value}'. {suggest(value, choices)}")


def _explain(error: Any) -> PlacedError:
    key: Key = error["loc"]
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, PlacedError):
        return cause.below(*key)
    if cause is not None:
        return PlacedError(key, str(cause))
    if error["type"] == "missing":
        return PlacedError(key, "this key is required. Add it.")
    expected = error["msg"].replace("Input should be", "expected")
    if error["type"] in ("model_type", "dict_type"):
        expected = "expected 'key: value' pairs"
    elif error["type"] in ("tuple_type", "list_type"):
        expected = "expected a list, each item on a line that starts with '- '"
    elif error["type"] in ("int_parsing", "int_from_float", "int_type"):
        expected = "expected a whole number, in decimal digits"
    got = "nothing" if error["input"] is None else repr(error["input"])[:60]
    return PlacedError(key, f"{expected}, but found {got}.")


@contextmanager
def placed_in(document: Document) -> Iterator[None]:
    """Give any PlacedError raised inside its file and line."""
    try:
        yield
    except PlacedError as error:
        raise document.error(error.key, str(error)) from None


@contextmanager
def below(*key: str | int) -> Iterator[None]:
    """Place any InputError raised inside at, or under, `key`."""
    try:
        yield
    except PlacedError as error:
        raise error.below(*key) from None
    except InputError as error:
        raise PlacedError(key, str(error)) from None


def shipped_folder(name: str) -> Path:
    """A top folder, like `p4` or `labs`: inside the package once installed, beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    return package / name if (package / name).is_dir() else package.parent / name


def shipped_names(kind: str) -> dict[str, Path]:
    folder = shipped_folder(kind)
    return {p.relative_to(folder).with_suffix("").as_posix(): p for p in sorted(folder.rglob("*.yaml"))}


def find_file(name: str | Path, kind: str, folder: Path) -> Path:
    """The user's file of that name in `folder`, or else the shipped one."""
    path = user_path(name)
    if folder != Path.cwd():
        path = folder / path
    shipped = shipped_names(kind)
    try:
        if path.exists() and not path.is_dir():
            return path
    except OSError as error:
        raise InputError(f"cannot read '{str(name)[:80]}': {error.strerror}.") from None
    if str(name).lower() in shipped:
        return shipped[str(name).lower()]
    near = [str(Path(name).parent / p.name) for p in path.parent.glob("*.y*ml")]
    raise InputError(
        f"'{name}' is neither a file nor one of the shipped {kind}. {suggest(name, [*shipped, *near])}"
    )
