"""Reading GOAL, the language of LogGOPSim's schedules. An error starts with its line."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mrclab.errors import InputError
from mrclab.workloads.traces.goal_matching import ANY, receive_the_rest, resolve_wildcards
from mrclab.workloads.traces.trace import Computing, Item, Notes, Receiving, Sending, Trace

CALC_UNIT_S = 1e-9  # LogGOPSim's clock counts nanoseconds, and a calc adds its number to that
MAX_RANKS = 100_000


def _statement(pattern: str) -> re.Pattern[str]:
    """For text whose blanks are single. As in LogGOPSim, one beside a number may be left out."""
    pattern = pattern.replace("NUMBER", "[0-9]{1,20}").replace("LABEL", "[a-z][a-z0-9_]*")
    return re.compile(pattern, re.IGNORECASE | re.ASCII)


_OPTIONS = "(?: ?tag ?(?P<tag>-1|NUMBER))?(?: ?cpu ?(?P<cpu>NUMBER))?(?: ?nic ?(?P<nic>NUMBER))?"
_LABELLED = "(?:(?P<label>LABEL) ?: ?)?"
NUM_RANKS = _statement("num_ranks ?(NUMBER)")
RANK = _statement("rank ?(NUMBER)")
DEPENDENCY = _statement("(LABEL) (i?)requires (LABEL)")
CALC = _statement(_LABELLED + "calc (?P<time>NUMBER)(?: ?cpu ?(?P<cpu>NUMBER))?")
SEND = _statement(_LABELLED + "send (?P<size>NUMBER) ?b ?to ?(?P<peer>NUMBER)" + _OPTIONS)
RECV = _statement(_LABELLED + "recv (?P<size>NUMBER) ?b ?from ?(?P<peer>-1|NUMBER)" + _OPTIONS)
FORMS = {
    "send": "l1: send 4096b to 1 tag 0 cpu 0 nic 0",
    "rec": "l1: recv 4096b from 1 tag 0 cpu 0 nic 0",
    "calc": "l1: calc 1000 cpu 0",
    "require": "l2 requires l1",
}


class Statement(NamedTuple):
    place: str
    text: str

    def error(self, message: str) -> InputError:
        return InputError(f"{self.place}: {message}")

    def unexpected(self, expected: str) -> InputError:
        return self.error(f"cannot read {self.text[:60]!r}. {expected}.")


class Dependency(NamedTuple):
    statement: Statement
    later: str
    at_start: bool  # `irequires`: the earlier one need only have started
    earlier: str


def parse_goal(text: str) -> Trace:
    if "\0" in text:
        raise InputError(
            "this is a binary schedule, or no text at all. Name the file that txt2bin was given."
        )
    statements, notes = _statements(text), Notes()
    first = next(statements, None)
    if first is None:
        raise InputError("it holds no schedule. Start with a line like 'num_ranks 2'.")
    if not (found := NUM_RANKS.fullmatch(first.text)):
        raise first.unexpected("A GOAL file starts with a line like 'num_ranks 2'")
    if not 1 <= (count := int(found[1])) <= MAX_RANKS:
        raise first.error(f"num_ranks is {count:,}. Give from 1 to {MAX_RANKS:,}.")
    blocks: dict[int, _Block] = {}
    for statement in statements:
        if not (found := RANK.fullmatch(statement.text)) or next(statements, statement).text != "{":
            raise statement.unexpected("Start a rank's block here, like 'rank 0 {'")
        rank = _rank(found[1], count, statement)
        if rank in blocks:
            raise statement.error(
                f"rank {rank} has a block already, at {blocks[rank].head.place}. Join them."
            )
        blocks[rank] = _Block(statement, count, notes)
        blocks[rank].read(statements)
    for rank in range(count):
        if rank not in blocks:
            notes.add(f"rank {rank}", "num_ranks counts a rank that has no block. Its host stays idle.")
    ranks = [blocks[rank].items if rank in blocks else [] for rank in range(count)]
    resolve_wildcards(ranks, notes)
    receive_the_rest(ranks, notes)
    return Trace(ranks, notes)


def _statements(text: str) -> Iterator[Statement]:
    """A statement ends with its line, or at a brace, which is a statement too."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")

    def blank(comment: re.Match[str]) -> str:
        if comment["end"] == "":
            line = text.count("\n", 0, comment.start()) + 1
            raise InputError(f"line {line}: this comment never ends. Close it with '*/'.")
        return " " + "\n" * comment[0].count("\n")

    bare = re.sub(r"//[^\n]*|/\*.*?(?P<end>\*/|\Z)", blank, text, flags=re.DOTALL)
    for number, line in enumerate(bare.split("\n"), 1):
        for part in re.split("([{}])", line) if "{" in line or "}" in line else [line]:
            if words := part.split():
                yield Statement(f"line {number}", " ".join(words))


def _rank(digits: str, count: int, statement: Statement) -> int:
    if int(digits) >= count:
        raise statement.error(f"there is no rank {digits}. Use 0 to {count - 1}, or raise num_ranks.")
    return int(digits)


class _Block:
    """One rank's. Its labels are its own, and may be used before they are defined."""

    def __init__(self, head: Statement, rank_count: int, notes: Notes) -> None:
        self.head, self._rank_count, self._notes = head, rank_count, notes
        self.items: list[Item] = []

    def read(self, statements: Iterator[Statement]) -> None:
        labelled: dict[str, list[Item]] = {}
        dependencies: list[Dependency] = []
        for statement in statements:
            if statement.text == "}":
                self._link(dependencies, labelled)
                return
            if found := DEPENDENCY.fullmatch(statement.text):
                dependencies.append(Dependency(statement, found[1], bool(found[2]), found[3]))
            elif RANK.fullmatch(statement.text):
                break
            else:
                label, item = self._operation(statement)
                self.items.append(item)
                if label:
                    labelled.setdefault(label, []).append(item)
        raise self.head.error("this block never ends. Close it with '}'.")

    def _operation(self, statement: Statement) -> tuple[str | None, Item]:
        place, text = statement
        if found := CALC.fullmatch(text):
            return found["label"], Computing(place, int(found["time"]) * CALC_UNIT_S, int(found["cpu"] or 0))
        if not (found := SEND.fullmatch(text) or RECV.fullmatch(text)):
            forms = [form for word, form in FORMS.items() if word in text.lower()] or list(FORMS.values())
            raise statement.unexpected(f"Write it like {' or '.join(map(repr, forms))}, with whole numbers")
        if int(found["cpu"] or 0):
            self._notes.add(place, "a message takes no time of any CPU here, so its `cpu` has no effect.")
        if int(found["nic"] or 0):
            self._notes.add(place, "a host has one NIC here, which carries the messages of every `nic`.")
        peer = _rank(found["peer"], self._rank_count, statement)
        tag, size = int(found["tag"] or 0), int(found["size"])
        if found.re is RECV:
            return found["label"], Receiving(place, peer, tag, size)
        if tag == ANY:
            raise statement.error("only a receive may have any tag. Give this send a tag, from 0.")
        return found["label"], Sending(place, peer, tag, size)

    def _link(self, dependencies: list[Dependency], labelled: dict[str, list[Item]]) -> None:
        starts: dict[Item, Item] = {}
        for statement, later, at_start, earlier in dependencies:
            waiting, awaited = (_only(label, labelled, statement) for label in (later, earlier))
            if at_start:
                awaited = starts.setdefault(awaited, _start_of(awaited))
            waiting.after.append(awaited)
        self.items = [each for item in self.items for each in (starts.get(item), item) if each]


def _only(label: str, labelled: dict[str, list[Item]], statement: Statement) -> Item:
    if label not in labelled:
        raise statement.error(
            f"this rank has no operation labelled {label[:60]}. Add it, or correct the label."
        )
    first, *others = labelled[label]
    if others:
        raise statement.error(f"{label[:60]} labels both {first.place} and {others[0].place}. Rename one.")
    return first


def _start_of(item: Item) -> Item:
    """A mark that shares its dependencies. It stands just before it, and so queues just before it for a CPU."""
    stream = item.stream if isinstance(item, Computing) else None
    return Computing(item.place, 0.0, stream, after=item.after)
