"""Which packets have work to do in egress. Only those need to wait in their port's queue before it runs."""

from collections.abc import Collection

from mrclab.switch.generator import algebra as alg
from mrclab.switch.generator.ir import ONE, ZERO, Assign, Block, Expr, If, Return, statements
from mrclab.switch.generator.layout import EXITED
from mrclab.switch.generator.propagate import propagate

MAX_TESTS = 8  # with more, it is cheaper to let every packet wait


def has_work(egress: Block, unknown: Collection[str]) -> Expr:
    """A test to make before egress. Where it fails, egress would do nothing.

    The variables in `unknown` get their values only as the packet leaves.
    """
    test = _acts(propagate([Assign(EXITED.text, ZERO), *egress], ()), set(unknown))
    return test if sum(node.op in ("and", "or") for node in test.walk()) < MAX_TESTS else ONE


def _acts(block: Block, unknown: set[str]) -> Expr:
    """Until something is done, every variable is as it was at the start."""
    tests = []
    for statement in block:
        if isinstance(statement, Assign) and statement.name == EXITED.text and statement.value == ZERO:
            continue
        if not isinstance(statement, If) or statement.value.variables() & unknown:
            return ONE
        test = statement.value
        tests.append(alg.both(test, _acts(statement.then, unknown)))
        tests.append(alg.both(alg.negation(test), _acts(statement.otherwise, unknown)))
    return alg.some(tests)


def may_hold(test: Expr, given: Block) -> bool:
    """Unless the test can be seen to fail after those assignments."""
    return propagate([*given, Return(test)], ())[-1].value != ZERO


def reads(block: Block) -> set[str]:
    return {name for statement in statements(block) for name in statement.value.variables()}
