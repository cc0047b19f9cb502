"""Carries constants, copies, bounds and slices of the frame forward, and folds the branches they decide.

Where the arms of a branch leave the packet in different shapes, joining them would lose what is known
about each. They are kept apart instead, each with its own copy of the rest of the program, for as long as
a budget lasts. That is how offsets and validity become constants, and untouched fields stay in the frame.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace

from mrclab.switch.generator.algebra import is_wiring, rebuilt
from mrclab.switch.generator.ir import (
    LATER,
    Assign,
    Block,
    Expr,
    If,
    Return,
    Statement,
    While,
    const,
    statements,
    var,
)

# About how many statements all the copies may add up to.
COPY_BUDGET = 30_000


@dataclass
class _Path:
    """A place in the output where the program goes on, and the values that variables have there."""

    block: Block
    known: dict[str, Expr]


def propagate(block: Block, shape: Collection[str]) -> Block:
    """`shape` names the variables whose values are worth a copy of the code."""
    output: Block = []
    forks = COPY_BUDGET // (1 + sum(1 for _ in statements(block)))
    _Propagation(shape, forks).run(block, _Path(output, {}))
    return output


def _substituted(e: Expr, known: dict[str, Expr]) -> Expr:
    if e.op == "var":
        return known.get(e.text, e)
    if not e.args:
        return e
    return rebuilt(e, tuple([_substituted(arg, known) for arg in e.args]))


class _Propagation:
    def __init__(self, shape: Collection[str], forks: int) -> None:
        self.shape = shape
        self.forks_left = forks
        # For each variable, those whose known value may mention it on some path.
        self.dependants: defaultdict[str, set[str]] = defaultdict(set)

    def run(self, block: Block, start: _Path) -> list[_Path]:
        paths = [start]
        for statement in block:
            paths = [after for path in paths for after in self._step(statement, path)]
        return paths

    def _step(self, statement: Statement, path: _Path) -> list[_Path]:
        if isinstance(statement, While):
            return self._loop(statement, path)
        value = _substituted(statement.value, path.known)
        if isinstance(statement, If):
            return self._branch(statement, value, path)
        if isinstance(statement, Assign):
            if value.op != "var" or value.text != statement.name:
                path.block.append(Assign(statement.name, value, statement.has_effect))
                self._learn(statement.name, value, path.known)
            return [path]
        path.block.append(replace(statement, value=value))
        return [] if isinstance(statement, Return) else [path]

    def _learn(self, name: str, value: Expr, known: dict[str, Expr]) -> None:
        self._forget(name, known)
        if (value.op == "var" or is_wiring(value)) and name not in (sources := value.variables()):
            known[name] = value
            for source in sources:
                self.dependants[source].add(name)
        else:
            known[name] = var(name, value.low, value.high)

    def _forget(self, name: str, known: dict[str, Expr]) -> None:
        known.pop(name, None)
        for other in self.dependants.get(name, ()):
            if (value := known.get(other)) and name in value.variables():
                known[other] = var(other, value.low, value.high)

    def _loop(self, loop: While, path: _Path) -> list[_Path]:
        for statement in statements(loop.body):
            if isinstance(statement, Assign):
                self._forget(statement.name, path.known)
        output = While(_substituted(loop.value, path.known), [])
        path.block.append(output)
        self.run(loop.body, _Path(output.body, dict(path.known)))
        return [path]

    def _branch(self, branch: If, test: Expr, path: _Path) -> list[_Path]:
        if test.is_const:
            return self.run(branch.then if test.low else branch.otherwise, path)
        output = If(test, [])
        path.block.append(output)
        if test == LATER:
            self.run(branch.then, _Path(output.then, dict(path.known)))
            return [path]
        taken = self.run(branch.then, _Path(output.then, _assuming(test, True, path.known)))
        skipped = self.run(branch.otherwise, _Path(output.otherwise, _assuming(test, False, path.known)))
        paths = taken + skipped
        if not paths:
            return []
        if self._shapes_differ(paths):
            if not (taken and skipped):
                return paths
            if self.forks_left:
                self.forks_left -= 1
                return paths
        return [_Path(path.block, _common([path.known for path in paths]))]

    def _shapes_differ(self, paths: list[_Path]) -> bool:
        for name in self.shape:
            first = paths[0].known.get(name)
            for path in paths[1:]:
                other = path.known.get(name)
                if other != first and any(value and value.op != "var" for value in (first, other)):
                    return True
        return False


def _assuming(test: Expr, outcome: bool, known: dict[str, Expr]) -> dict[str, Expr]:
    """What is known inside one arm of a branch: a test of a flag settles that flag."""
    known = dict(known)
    if test.op == ("==" if outcome else "!=") and test.args[0].op == "var" and test.args[1].is_const:
        known[test.args[0].text] = test.args[1]
    elif test.op in ("==", "!=") and test.args[1].is_const:
        flag = test.args[0]
        if flag.op == "var" and (flag.low, flag.high) == (0, 1):
            known[flag.text] = const(1 - test.args[1].low)
    return known


def _common(knowns: list[dict[str, Expr]]) -> dict[str, Expr]:
    result = knowns[0]
    for known in knowns[1:]:
        merged = {}
        for name, a in result.items():
            if b := known.get(name):
                merged[name] = a if a == b else var(name, min(a.low, b.low), max(a.high, b.high))
        result = merged
    return result
