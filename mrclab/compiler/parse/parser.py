"""The syntax tree, and the LALR parser that builds it from p4.lark."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import lark

from mrclab.compiler.parse.mistakes import syntax_error, unfinished
from mrclab.compiler.parse.tokens import Annotations, Token
from mrclab.compiler.places import Place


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
            texts = {name: text for text, name in names.items()}
            accepted = machine.accepts()  # type: ignore[no-untyped-call]
            wanted = {texts.get(name, name) for name in accepted if name in texts or name[0] != "_"}
            raise syntax_error(tokens, at, wanted) from None
    try:
        tree = machine.feed_eof()  # type: ignore[no-untyped-call]
    except lark.UnexpectedToken:
        raise unfinished(tokens) from None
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
