"""Explaining a syntax error. The parser knows only where it stopped; the mistake is often earlier."""

import re

from mrclab.compiler.parse.tokens import KEYWORDS, Token
from mrclab.compiler.places import CompileError, Place
from mrclab.errors import suggest

_SPOKEN = {"NAME": "a name", "NUMBER": "a number", "STRING": "a string", "$END": "the end of the file"}
_BOUNDARIES = (";", "{", "}")
_WORDS = sorted({*KEYWORDS, "apply", "state", "actions", "key", "entries", "tuple", "bool", "error"})
# Habits from other languages.
_FOREIGN = {
    **dict.fromkeys(("while", "do"), "P4 has no such loop. Write: for (; condition; ) { ... }"),
    "case": "P4 has no 'case'. Write just the value and a ':'.",
    "elif": "P4 has no 'elif'. Write: else if",
    "and": "P4 has no 'and'. Write &&.",
    "or": "P4 has no 'or'. Write ||.",
    "not": "P4 has no 'not'. Write !.",
}


def unfinished(tokens: list[Token]) -> CompileError:
    return _unpaired_brace(tokens, len(tokens)) or tokens[-1].place.error(
        "the file ends in the middle of this declaration. Is a ';' missing?"
    )


def syntax_error(tokens: list[Token], at: int, wanted: set[str]) -> CompileError:
    """The parser took all before `at`, and would have taken any of `wanted` there."""
    token, previous = tokens[at], tokens[max(at - 1, 0)]
    if text := _stray_character(token, previous):
        return token.place.error(text)
    if problem := _unpaired_brace(tokens, at):
        return problem
    if ";" in wanted and previous.text not in _BOUNDARIES and previous.place.line != token.place.line:
        return previous.place.error("a ';' is missing after this.")
    return _wrong_word(tokens, at, wanted) or token.place.error(_expectation(token, previous, wanted))


def _stray_character(token: Token, previous: Token) -> str | None:
    place = token.place
    if token.text == "#" or not token.text.isascii():
        return f"'{token.text}' has no meaning here. Comments start with //, and quotes are straight."
    if token.text == '"':
        return "this string is never closed. End it on the same line."
    if place.text.startswith("/*", place.column - (previous.text == "/")):
        return "this comment is never closed. Add a */."
    for literal in re.finditer(r"\b\d+(\.\d+)+|\b\w\w(:\w\w){5}", place.text):
        if literal.start() <= place.column < literal.end():
            return "P4 has only whole numbers. Write an address in hexadecimal, like 0x0a000001 for 10.0.0.1."
    return None


def _indent(place: Place) -> int:
    text = place.text.expandtabs()
    return len(text) - len(text.lstrip())


def _statement_start(tokens: list[Token], at: int) -> int:
    while at and tokens[at - 1].text not in _BOUNDARIES:
        at -= 1
    return at


def _unpaired_brace(tokens: list[Token], stop: int) -> CompileError | None:
    """If the braces do not add up, the indentation shows which one is likely to be wrong."""
    unclosed = sum((token.text == "{") - (token.text == "}") for token in tokens)
    if not unclosed:
        return None
    opened: list[int] = []
    extra = None
    for at, token in enumerate(tokens[: stop + 1]):
        if token.text == "{":
            opened.append(at)
        elif token.text == "}":
            extra = token
            if not opened:
                break
            shift = _indent(token.place) - _indent(tokens[_statement_start(tokens, opened[-1])].place)
            if token.place.text.lstrip().startswith("}") and shift * unclosed < 0:
                break
            opened.pop()
    if unclosed > 0 and opened:
        return tokens[opened[-1]].place.error("a '}' is missing, probably the one that closes this '{'.")
    if unclosed < 0 and extra:
        return extra.place.error("there is a '}' too many, probably this one. Remove it, or add its '{'.")
    return None


def _wrong_word(tokens: list[Token], at: int, wanted: set[str]) -> CompileError | None:
    start = _statement_start(tokens, at)
    words = [tokens[each] for each in (at, max(at - 1, start), start, max(at - 2, start))]
    for word in words:
        if word.text in _FOREIGN:
            return word.place.error(_FOREIGN[word.text])
    if tokens[at].kind in KEYWORDS and wanted == {"NAME"}:
        return tokens[at].place.error(f"'{tokens[at].text}' is a keyword of P4. Choose another name.")
    if "actions" in wanted and tokens[at].text == "action":
        return tokens[at].place.error("'action' does not belong here. Did you mean 'actions'?")
    # A misspelt `key = {` reads as a property whose value is a list, which then fails.
    if start >= 3 and [tokens[start - 2].text, tokens[start - 1].text] == ["=", "{"]:
        words.append(tokens[start - 3])
    for word in words:
        hint = suggest(word.text, _WORDS)
        if word.kind == "NAME" and len(word.text) > 3 and hint.startswith("Did") and word.text not in _WORDS:
            return word.place.error(f"'{word.text}' does not belong here. {hint}")
    return None


def _expectation(token: Token, previous: Token, wanted: set[str]) -> str:
    if {"NAME", "NUMBER"} <= wanted:
        return f"expected a value, not '{token.text}'."
    if "apply" in wanted and token.text == "}":
        return "a control ends with an apply block. Add: apply { }"
    if "&&" in wanted and token.text == "=":
        return "'=' assigns. To compare, write ==."
    if "+=" in wanted and token.text == "==":
        return "'==' compares. To assign, write =."
    if "+=" in wanted and token.place.text.startswith(("++", "--"), token.place.column):
        return f"P4 cannot count with {token.text[0] * 2}. Write: x = x {token.text[0]} 1;"
    if "+=" in wanted and previous.text == ")" and token.kind == "NAME":
        return "expected ';'. If this declares an instance, move it above the apply block and the actions."
    if wanted == {"(", "NAME"} and token.text in (".", "="):
        return "only declarations can stand here. Move the statement into an action or the apply block."
    if "&&" in wanted:  # any operator would do, but that is seldom what is missing
        wanted = wanted & {";", ")", "]", "}", ",", ":"}
    elif {"(", ".", ";"} <= wanted:
        wanted = wanted & {";", "="}
    if len(wanted) > 6:
        return f"'{token.text}' does not belong here. Check the braces and ';' before it."
    listed = " or ".join(sorted(_SPOKEN.get(text, f"'{text}'") for text in wanted))
    return f"expected {listed}, not '{token.text}'."
