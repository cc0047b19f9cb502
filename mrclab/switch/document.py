"""Reads JSON of unknown quality. Every value knows its place, so that every refusal can name it."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from mrclab.errors import InputError, suggest

K = TypeVar("K", int, str)
T = TypeVar("T")

_HEXADECIMAL = re.compile(r"-?(0[xX])?[0-9a-fA-F]{1,8192}")


class Node:
    """A JSON value. A member that is missing reads as null, and null as an empty list."""

    __slots__ = ("_key", "_parent", "value")

    def __init__(self, value: Any, key: str | int, parent: "Node | None" = None) -> None:
        self.value = value
        self._key = key
        self._parent = parent

    @classmethod
    def parse(cls, text: str | bytes, name: str) -> "Node":
        try:
            root = cls(json.loads(text), name)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name}: not valid JSON: {error}") from None
        root.members()
        return root

    @property
    def place(self) -> str:
        """The file and the path to this value, with the P4 source line where the compiler noted one."""
        path, line, node = "", "", self
        while node._parent:
            members = node.value if isinstance(node.value, dict) else {}
            if isinstance(source := members.get("source_info"), dict) and not line:
                line = f" ({source.get('filename')}, line {source.get('line')})"
            step = f"[{members.get('name', node._key)}]" if isinstance(node._key, int) else f".{node._key}"
            path = step + path
            node = node._parent
        return f"{node._key}: {path[1:]}{line}" if path else str(node._key)

    def malformed(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}")

    def unsupported(self, construct: str) -> InputError:
        return InputError(
            f"{self.place}: the embedded switch does not support {construct}. Try --switch bmv2."
        )

    def _expected(self, what: str) -> InputError:
        found = json.dumps(self.value)[:60] if self.present else "nothing"
        return self.malformed(f"expected {what}, found {found}")

    @property
    def present(self) -> bool:
        return self.value is not None

    def members(self) -> dict[str, Any]:
        if not isinstance(self.value, dict):
            raise self._expected("an object")
        return self.value

    def has(self, key: str) -> bool:
        return key in self.members()

    def with_member(self, key: str, value: object) -> "Node":
        return Node({**self.members(), key: value}, self._key, self._parent)

    def __getitem__(self, key: str | int) -> "Node":
        if isinstance(key, str):
            return Node(self.members().get(key), key, self)
        if not isinstance(self.value, list):
            raise self._expected("a list")
        return Node(self.value[key] if key < len(self.value) else None, key, self)

    def __iter__(self) -> Iterator["Node"]:
        if self.present and not isinstance(self.value, list):
            raise self._expected("a list")
        return (Node(item, position, self) for position, item in enumerate(self.value or ()))

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self._expected("a string")
        return self.value

    def integer(self, low: int = 0, high: int = 2**63) -> int:
        if type(self.value) is not int or not low <= self.value <= high:
            raise self._expected(f"a whole number from {low} to {high}")
        return self.value

    def hexadecimal(self) -> int:
        if not isinstance(self.value, str) or not _HEXADECIMAL.fullmatch(self.value):
            raise self._expected("a hexadecimal string")
        return int(self.value, 16)

    def flag(self, default: bool = False) -> bool:
        if self.value not in (None, True, False):
            raise self._expected("true or false")
        return bool(self.value) if self.present else default

    def by_name(self) -> dict[str, "Node"]:
        items: dict[str, Node] = {}
        for item in self:
            if items.setdefault(item["name"].text(), item) is not item:
                raise item.malformed("this name is used twice")
        return items

    def named(self, name: str) -> "Node":
        if name not in (items := self.by_name()):
            raise self.malformed(f"none is called '{name}'; is this a v1model program?")
        return items[name]

    def one_of(self, choices: Mapping[K, T], what: str) -> T:
        """What this name or number refers to."""
        if type(self.value) not in (str, int):
            raise self._expected(f"a {what}")
        if self.value not in choices:
            raise self.malformed(
                f"there is no {what} '{self.value}'. {suggest(self.value, map(str, choices))}"
            )
        return choices[self.value]
