"""Removes the assignments that nothing reads, and the branches that this leaves empty."""

from mrclab.switch.generator.ir import Assign, Block, If, Return, While, Window


def prune(block: Block) -> Block:
    return _prune(block, set())


def inputs(block: Block) -> set[str]:
    """The variables that it may read before it has assigned them."""
    _prune(block, live := set[str]())
    return live


def _prune(block: Block, live: set[str]) -> Block:
    """Takes in `live` the variables that are read after `block`, and leaves there those read before."""
    kept: Block = []
    for statement in reversed(block):
        if isinstance(statement, Assign):
            if statement.name not in live and not statement.has_effect:
                continue
            live.discard(statement.name)
        elif isinstance(statement, Return):
            live.clear()
        elif isinstance(statement, Window):
            if not (kept and statement.value.is_const):
                continue
        elif isinstance(statement, If):
            live_if_taken = set(live)
            then = _prune(statement.then, live_if_taken)
            otherwise = _prune(statement.otherwise, live)
            live |= live_if_taken
            if then == otherwise:
                kept += reversed(then)
                continue
            statement = If(statement.value, then, otherwise)
        elif isinstance(statement, While):
            statement = _prune_loop(statement, live)
        live |= statement.value.variables()
        kept.append(statement)
    return kept[::-1]


def _prune_loop(loop: While, live: set[str]) -> While:
    live |= loop.value.variables()
    while True:
        live_in_body = set(live)
        body = _prune(loop.body, live_in_body)
        if live_in_body <= live:
            return While(loop.value, body)
        live |= live_in_body
