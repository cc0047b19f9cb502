"""Connection matrices, the traffic files of the htsim simulator.

Nodes 16
0->9 id 1 start 0 size 2000000 send_done_trigger 1
9->3 id 2 trigger 1 size 2000000
trigger id 1 oneshot
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from mrclab.errors import InputError, suggest

HEADERS = ("nodes", "connections", "triggers", "failures")
DONE_KEYS = ("send_done_trigger", "recv_done_trigger")
CONNECTION_KEYS = ("id", "start", "size", "trigger", *DONE_KEYS, "prio", "msg")
KINDS = ("oneshot", "multishot", "barrier")
MAX_SIZE = 2**40


@dataclass(frozen=True)
class Transfer:
    line: int
    source: int  # from 0
    target: int
    size: int  # 0 means no end
    start: float | None  # in the file's unit; None if a trigger starts it
    trigger: int | None
    fires: tuple[int, ...]  # when it ends


@dataclass
class Matrix:
    transfers: list[Transfer] = field(default_factory=list)
    triggers: dict[int, tuple[str, int]] = field(default_factory=dict)  # its kind, and a barrier's count
    nodes: int | None = None  # as it declares them
    notes: list[str] = field(default_factory=list)  # on what was wrong with it, but clear


class Triggers:
    """Which transfers each ending one lets start."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._fired: Counter[int] = Counter()
        self._waiting: defaultdict[int | None, deque[int]] = defaultdict(deque)
        for index, transfer in enumerate(matrix.transfers):
            self._waiting[transfer.trigger].append(index)

    def released_by(self, index: int) -> Iterator[int]:
        for trigger in self._matrix.transfers[index].fires:
            kind, count = self._matrix.triggers[trigger]
            self._fired[trigger] += 1
            waiting = self._waiting[trigger]
            while waiting and self._fired[trigger] >= count:
                yield waiting.popleft()
                if kind == "multishot":
                    break


@lru_cache(maxsize=4)
def parse_matrix(text: str, name: str) -> Matrix:
    matrix, declared = Matrix(), {}
    for line, content in enumerate(text.splitlines(), 1):
        words = re.sub(r"\s*->\s*", "->", content.partition("#")[0]).lower().split()
        try:
            if not words:
                continue
            if words[0] in HEADERS:
                declared[words[0]] = line, _numbers(words, HEADERS)[words[0]]
            elif words[0] == "trigger":
                _add_trigger(matrix, words[1:])
            elif words[0] == "failure":
                raise InputError("failures name htsim's own switches. Remove the line, and use `faults`.")
            else:
                matrix.transfers.append(_transfer(words, line))
        except InputError as error:
            raise InputError(f"{name}:{line}: {error}") from None

    if not matrix.transfers:
        raise InputError(f"{name}: there is no connection in it. Add one like: 0->1 start 0 size 2000000")
    matrix.nodes = int(declared["nodes"][1]) if "nodes" in declared else None
    line, count = declared.get("connections", (0, len(matrix.transfers)))
    miscount = f"it says {count:g} connections, but has {len(matrix.transfers)}"
    if not matrix.triggers and (links := _links_of_chains(matrix)):
        matrix.triggers = dict.fromkeys(links, ("oneshot", 1))
        matrix.notes.append(
            "its triggers are not declared. Each joins one flow to the next, so all are taken as oneshot."
        )
        if count != len(matrix.transfers):  # a file that was cut short would end in the middle of a chain
            matrix.notes.append(f"{miscount}. Its chains are whole, so those are run.")
    elif count != len(matrix.transfers):
        raise InputError(f"{name}:{line}: {miscount}. Is it whole?")
    _check_triggers(matrix, name)
    return matrix


def _links_of_chains(matrix: Matrix) -> list[int]:
    """Its triggers, if one flow fires each and one waits for it."""
    fired = sorted(trigger for each in matrix.transfers for trigger in each.fires)
    awaited = sorted(each.trigger for each in matrix.transfers if each.trigger is not None)
    return fired if fired == awaited and len(set(fired)) == len(fired) else []


def _numbers(words: list[str], keys: tuple[str, ...]) -> dict[str, float]:
    numbers = {}
    for key, value in zip(words[::2], [*words[1::2], ""], strict=False):
        if key not in keys:
            raise InputError(f"unknown word '{key[:40]}'. {suggest(key, keys)}")
        if key in numbers:
            raise InputError(f"'{key}' is given twice. Keep one.")
        if not re.fullmatch(r"[0-9]{1,20}(\.[0-9]*)?(e[-+]?[0-9]{1,2})?", value):
            raise InputError(f"'{key}' must be followed by a plain number, not '{value[:40]}'.")
        numbers[key] = float(value)
    return numbers


def _add_trigger(matrix: Matrix, words: list[str]) -> None:
    kinds = [word for word in words if word in KINDS]
    numbers = _numbers([word for word in words if word not in KINDS], ("id", "count"))
    if len(kinds) != 1 or "id" not in numbers or (kinds == ["barrier"] and "count" not in numbers):
        raise InputError("write it like `trigger id 1 oneshot`, `... multishot` or `... barrier count 4`.")
    matrix.triggers[int(numbers["id"])] = kinds[0], int(numbers["count"]) if kinds == ["barrier"] else 1


def _transfer(words: list[str], line: int) -> Transfer:
    ends = re.fullmatch(r"([0-9]{1,9})->([0-9]{1,9})", words[0])
    if ends is None:
        raise InputError(f"'{words[0][:40]}' starts no connection. Write one like: 0->1 start 0 size 2000000")
    # `msg` may stand without its number.
    numbers = _numbers(re.sub(r"\bmsg\b(?! [0-9])", "", " ".join(words[1:])).split(), CONNECTION_KEYS)
    if int(ends[1]) == int(ends[2]):
        raise InputError("a node cannot send to itself.")
    if not (numbers.get("size") == 0 or 1 <= numbers.get("size", 0) <= MAX_SIZE):
        raise InputError("give a size in bytes, up to 1TiB, or 0 for no end.")
    if ("start" in numbers) == ("trigger" in numbers):
        raise InputError("give either a start or a trigger.")
    trigger = int(numbers["trigger"]) if "trigger" in numbers else None
    fires = tuple(int(numbers[key]) for key in DONE_KEYS if key in numbers)
    if not numbers["size"] and (fires or trigger is not None):
        raise InputError("size 0 means no end, so it cannot be in a chain of triggers. Give it a size.")
    return Transfer(
        line, int(ends[1]), int(ends[2]), int(numbers["size"]), numbers.get("start"), trigger, fires
    )


def _check_triggers(matrix: Matrix, name: str) -> None:
    for transfer in matrix.transfers:
        for trigger in (transfer.trigger, *transfer.fires):
            if trigger is not None and trigger not in matrix.triggers:
                raise InputError(
                    f"{name}:{transfer.line}: declare its trigger, like: trigger id {trigger} oneshot"
                )
    triggers = Triggers(matrix)
    started = [index for index, transfer in enumerate(matrix.transfers) if transfer.trigger is None]
    for index in started:
        started += triggers.released_by(index)
    if never := set(range(len(matrix.transfers))).difference(started):
        stuck = matrix.transfers[min(never)]
        raise InputError(
            f"{name}:{stuck.line}: it would never start: too little fires trigger {stuck.trigger}."
        )
