"""Tokens. P4's grammar needs to know which names are types; this settles that before the parser sees them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from mrclab.compiler.places import Place
from mrclab.compiler.preprocess import Line

_TOKEN = re.compile(
    r"""(?P<NUMBER>[0-9]\w*) | (?P<NAME>[A-Za-z_]\w*) | (?P<STRING>"(?:[^"\\]|\\.)*")
    | &&& | \.\.\.? | && | \|\| | \+\+ | \+: | (?:\|[-+]\| | << | [-+*/%&|^<>=!])=? | \S""",
    re.VERBOSE | re.ASCII,
)
_BITS = {"bit", "int", "varbit"}
_DECLARERS = {"struct", "header", "header_union", "enum", "parser", "control", "package", "extern"}
KEYWORDS = {
    *(_BITS | _DECLARERS),
    *("action", "const", "default", "else", "exit", "false", "if", "in", "inout", "out", "return"),
    *("select", "switch", "table", "transition", "true", "typedef", "_", "for", "break", "continue"),
}
_BUILT_IN_TYPES = {"bool", "error", "string", "void", "tuple", "match_kind"}
_STARTS_OPERAND = {"NAME", "NUMBER", "(", "{", "!", "~", "-", "+", ".", "true", "false"}
_UNSUPPORTED = {
    "value_set": "parser value sets",
    "static_assert": "static_assert",
    "abstract": "abstract methods",
    "...": "default initialisers (...)",
    "+:": "slices by width ([low +: width])",
}

# An annotation's arguments are the texts of its tokens, without quotes.
Annotations = dict[str, list[str]]


@dataclass
class Token:
    kind: str  # NAME, NUMBER, STRING, a bracket that p4.lark declares, or else the text itself
    text: str
    place: Place
    touches_previous: bool = False
    annotations: Annotations = field(default_factory=dict)  # those that stood before it


def tokenize(lines: Iterable[Line]) -> list[Token]:
    return _Classifier(list(_with_annotations(list(_split(lines))))).run()


def _split(lines: Iterable[Line]) -> Iterator[Token]:
    for text, line in lines:
        column, end = line.column, -1
        for match in _TOKEN.finditer(text):
            word = match.group()
            found = line.text.find(word, column)  # or else a macro made it
            place = Place(line.file, line.line, column if found < 0 else found, len(word), line.text)
            column = column if found < 0 else found + len(word)
            yield Token(
                word if word in KEYWORDS else match.lastgroup or word, word, place, match.start() == end
            )
            end = match.end()


def _with_annotations(tokens: list[Token]) -> Iterator[Token]:
    """Each annotation moves onto the token after it."""
    pending: Annotations = {}
    at = 0
    while at < len(tokens):
        token = tokens[at]
        if token.kind == "@" and at + 2 < len(tokens):
            body = pending.setdefault(tokens[at + 1].text, [])
            at += 2
            if tokens[at].kind in ("(", "["):
                end = _closing(tokens, at)
                body += [inner.text.strip('"') for inner in tokens[at + 1 : end]]
                at = end + 1
            continue
        token.annotations, pending = pending, {}
        yield token
        at += 1


def _closing(tokens: list[Token], start: int) -> int:
    opening = tokens[start].text
    depth, closing = 0, {"(": ")", "[": "]"}[opening]
    for at in range(start, len(tokens)):
        depth += (tokens[at].text == opening) - (tokens[at].text == closing)
        if depth == 0:
            return at
    raise tokens[start].place.error(f"this '{opening}' is never closed. Add a '{closing}'.")


class _Classifier:
    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.types = set(_BUILT_IN_TYPES)
        self.braces: list[str] = []  # what opened each

    def kind(self, at: int) -> str:
        return self.tokens[at].kind if 0 <= at < len(self.tokens) else ";"

    def text(self, at: int) -> str:
        return self.tokens[at].text if 0 <= at < len(self.tokens) else ";"

    def run(self) -> list[Token]:
        result: list[Token] = []
        in_typedef = False
        for at, token in enumerate(self.tokens):
            if token.text in _UNSUPPORTED:
                raise token.place.unsupported(_UNSUPPORTED[token.text])
            if token.kind == "NAME":
                self._name(at)
            elif token.kind == "<":
                self._angle(at)
            elif token.kind == "(" and self._is_cast(at):
                token.kind = "_CAST"
            elif token.kind == "[" and self.kind(_closing(self.tokens, at) + 1) == "NAME":
                token.kind = "_SIZE"
            elif token.kind == "{":
                self.braces.append(self.kind(at - 2))
            elif token.kind == "}" and self.braces:
                self.braces.pop()
            elif token.kind == ";" and in_typedef and not self.braces:
                self.types.add(self.text(at - 1))
                in_typedef = False
            elif token.kind in (">", ">=") and token.touches_previous and result[-1].kind == ">":
                result[-1].kind = result[-1].text = ">" + token.text
                continue
            in_typedef |= token.kind in ("typedef", "type")
            result.append(token)
        return result

    def _name(self, at: int) -> None:
        """Some words are keywords only in their place."""
        token, after = self.tokens[at], self.kind(at + 1)
        inside = self.braces[-1] if self.braces else None
        starts_item = self.kind(at - 1) in (";", "{", "}", "const")
        if self.kind(at - 1) in _DECLARERS or (after == "{" and self.kind(at - 1) == "_END_TYPES"):
            self.types.add(token.text)
        elif starts_item and token.text == "priority" and inside == "entries" and after == "=":
            raise token.place.unsupported("entries with priority=")
        elif starts_item and (
            (token.text in ("error", "match_kind", "apply") and after == "{")
            or (token.text == "state" and after == "NAME" and self.kind(at + 2) == "{")
            or (token.text in ("key", "actions", "entries") and inside == "table")
            or (token.text == "type" and inside is None)
        ):
            token.kind = token.text

    def _angle(self, at: int) -> None:
        declares = self.kind(at - 2) in {*_DECLARERS, "NAME", "_END_TYPES", "bit", "int"}
        if self.kind(at - 1) in _BITS:
            end = self._end_of_width(at)
        elif self.kind(at - 1) == "NAME" and (declares or self._starts_type(at + 1)):
            end = self._end_of_list(at)
        else:
            return
        if end is not None:
            is_call = self.kind(end + 1) == "(" and self.kind(at - 1) == "NAME"
            self.tokens[at].kind, self.tokens[end].kind = "_CALL_TYPES" if is_call else "_TYPES", "_END_TYPES"
            if declares:
                self.types |= {token.text for token in self.tokens[at:end] if token.kind == "NAME"}

    def _is_cast(self, at: int) -> bool:
        if self.kind(at - 1) in ("NAME", "_TYPES", "_END_TYPES", "if", "select", "switch"):
            return False
        end = self._end_of_type(at + 1) if self._starts_type(at + 1) else None
        return end is not None and self.kind(end) == ")" and self.kind(end + 1) in _STARTS_OPERAND

    def _starts_type(self, at: int) -> bool:
        return self.kind(at) in (*_BITS, "_") or self.text(at) in self.types

    def _end_of_type(self, at: int) -> int | None:
        """The position after the type that starts here, if one does."""
        at += self.kind(at) == "."
        if self.kind(at) not in (*_BITS, "NAME", "_"):
            return None
        end: int | None = at
        if self.text(at + 1) == "<":
            end = self._end_of_width(at + 1) if self.kind(at) in _BITS else self._end_of_list(at + 1)
        return None if end is None else end + 1

    def _end_of_width(self, at: int) -> int | None:
        end = _closing(self.tokens, at + 1) + 1 if self.kind(at + 1) == "(" else at + 2
        return end if self.text(end) == ">" else None

    def _end_of_list(self, at: int) -> int | None:
        end = at + 1 if self.text(at + 1) == ">" else self._end_of_type(at + 1)
        while end is not None and self.kind(end) == ",":
            end = self._end_of_type(end + 1)
        return end if end is not None and self.text(end) == ">" else None
