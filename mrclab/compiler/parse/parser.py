"""The syntax tree, and the LALR parser that builds it from p4.lark."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import lark

from mrclab.compiler.parse.tokens import KEYWORDS, Annotations, Token
from mrclab.compiler.places import CompileError, Place
from mrclab.model.errors import suggest

_SPOKEN = {"NAME": "a name", "NUMBER": "a number", "STRING": "a string", "$END": "the end of the file"}


@dataclass
class Node:
    kind: str  # a rule or alias of p4.lark, or `token`
    children: list[Any]  # Nodes, and None for a part that is absent
    place: Place
    annotations: Annotations = field(default_factory=dict)
    text: str = ""  # of a token, or of a rule that is one token


@cache
def _grammar() -> tuple[lark.Lark, dict[str, str]]:
    """The parser, and its name for each keyword and operator."""
    text = Path(__file__).with_name("p4.lark").read_text(encoding="utf-8")
    parser = lark.Lark(text, parser="lalr", lexer="basic", propagate_positions=True)
    return parser, {terminal.pattern.value: terminal.name for terminal in parser.terminals}


def parse(tokens: list[Token]) -> list[Node]:
    """The program's declarations."""
    parser, names = _grammar()
    machine = parser.parse_interactive("")
    for at, token in enumerate(tokens):
        try:
            machine.feed_token(lark.Token(names.get(token.kind, token.kind), token.text, at, 1, 1, 1, 1, at))
        except lark.UnexpectedToken:
            raise _syntax_error(tokens, at, machine.accepts()) from None  # type: ignore[no-untyped-call]
    try:
        tree = machine.feed_eof()  # type: ignore[no-untyped-call]
    except lark.UnexpectedToken:
        raise _unfinished(tokens) from None
    return [_node(child, tokens, tokens[0].place) for child in tree.children]


def _node(item: Any, tokens: list[Token], outer: Place) -> Node:
    if isinstance(item, lark.Token):
        token = tokens[item.start_pos or 0]
        return Node("token", [], token.place, text=token.text)
    if item.meta.empty:
        return Node(str(item.data), [None for _ in item.children], outer)
    first, last = tokens[item.meta.start_pos], tokens[item.meta.end_pos]
    place = first.place.through(last.place)
    children = [None if child is None else _node(child, tokens, place) for child in item.children]
    # A key's and an entry's annotations follow it.
    annotations = (last if item.data in ("table_key", "table_entry") else first).annotations
    text = children[0].text if len(children) == 1 and children[0] else ""
    return Node(str(item.data), children, place, annotations, text)


def _unfinished(tokens: list[Token]) -> CompileError:
    opened: list[Token] = []
    for token in tokens:
        if token.kind == "{":
            opened.append(token)
        elif token.kind == "}":
            opened.pop()
    if opened:
        return opened[-1].place.error("the file ends before this '{' is closed. Add a '}'.")
    return tokens[-1].place.error("the file ends in the middle of this declaration. Is a ';' missing?")


def _syntax_error(tokens: list[Token], at: int, accepted: set[str]) -> CompileError:
    token, previous = tokens[at], tokens[max(at - 1, 0)]
    texts = {name: text for text, name in _grammar()[1].items()}
    wanted = {texts.get(name, name) for name in accepted if not name.startswith("_")}
    if token.text == "#" or not token.text.isascii():
        return token.place.error(
            f"'{token.text}' has no meaning here. Comments start with //, and quotes are straight."
        )
    if ";" in wanted and previous.place.line != token.place.line:
        return previous.place.error("a ';' is missing after this.")
    for word in (token, previous, tokens[max(at - 2, 0)]):
        hint = suggest(word.text, sorted({*KEYWORDS, "apply", "state", "actions"}))
        if word.kind == "NAME" and len(word.text) > 3 and hint.startswith("Did") and word.text not in hint:
            return word.place.error(f"'{word.text}' does not belong here. {hint}")
    if token.kind in KEYWORDS and wanted == {"NAME"}:
        return token.place.error(f"'{token.text}' is a keyword of P4. Choose another name.")
    if {"NAME", "NUMBER"} <= wanted:
        return token.place.error(f"expected a value, not '{token.text}'.")
    if "&&" in wanted:  # any operator would do, but that is seldom what is missing
        wanted &= {";", ")", "]", "}", ",", ":"}
    if len(wanted) > 6:
        return token.place.error(f"'{token.text}' does not belong here. Check the braces and ';' before it.")
    listed = " or ".join(sorted(_SPOKEN.get(text, f"'{text}'") for text in wanted))
    return token.place.error(f"expected {listed}, not '{token.text}'.")
