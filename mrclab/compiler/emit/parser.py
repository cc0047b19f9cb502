"""BMv2's parser: one set of states, each a run of operations and then a choice. Branches become more states."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mrclab.compiler.emit.operands import Json, Operands, hexadecimal, number, test, typed
from mrclab.compiler.lower import ir
from mrclab.compiler.lower.storage import unused_name
from mrclab.compiler.places import Place

Case = tuple[list[tuple[int, int]], str | None]

TEST_FIELD = ir.Field(ir.SCALARS, "tmp$test", 1)  # holds the condition of an `if`


@dataclass
class ParserWriter:
    operands: Operands
    errors: dict[str, int]
    states: dict[str, Json] = field(default_factory=dict)

    def parser(self, block: ir.Block) -> Json:
        start = self._block(block, None, "start")
        states = [{"name": name, "id": at, **state} for at, (name, state) in enumerate(self.states.items())]
        return {"name": "parser", "id": 0, "init_state": start, "parse_states": states}

    def _reserve(self, stem: str) -> str:
        name = unused_name(stem, self.states)
        self.states[name] = {}
        return name

    def _block(self, block: ir.Block, then: str | None, stem: str) -> str | None:
        """The state that runs the block and goes on to `then`."""
        if not block:
            return then
        if isinstance(block[0], ir.Machine):
            return self._machine(block[0], self._block(block[1:], then, stem))
        name = self._reserve(f"{stem}.part")
        self._state(name, block[0].place, block, [], [([], then)])
        return name

    def _machine(self, machine: ir.Machine, then: str | None) -> str | None:
        names: dict[str, str | None] = {name: self._reserve(name) for name in machine.states}
        targets = names | {"accept": then, "reject": None}
        for name, state in machine.states.items():
            cases = [(masks, targets[target]) for masks, target in state.cases]
            self._state(names[name] or "", state.place, state.body, state.keys, cases)
        return names["start"]

    def _state(
        self, name: str, place: Place, body: ir.Block, keys: Sequence[ir.Field], cases: list[Case]
    ) -> None:
        plain = next((at for at, step in enumerate(body) if not isinstance(step, ir.Primitive)), len(body))
        steps = [step for step in body[:plain] if isinstance(step, ir.Primitive)]
        stem = name.partition(".")[0]
        if plain < len(body):
            fork, rest = body[plain], body[plain + 1 :]
            then = cases[0][1] if cases else None
            if rest or keys or not cases:
                then = self._reserve(f"{stem}.part")
                self._state(then, place, rest, keys, cases)
            if isinstance(fork, ir.If):
                steps.append(ir.Primitive(fork.place, "assign", (TEST_FIELD, fork.test)))
                keys = [TEST_FIELD]
                cases = [
                    ([(1, 1)], self._block(fork.then, then, stem)),
                    ([(0, 0)], self._block(fork.otherwise, then, stem)),
                ]
            else:
                keys, cases = [], [([], self._block([fork], then, stem))]
        self.states[name] = {
            **self.operands.source(place),
            "parser_ops": list(map(self._operation, steps)),
            "transition_key": list(map(number, keys)),
            "transitions": self._transitions(stem, place, keys, cases),
        }

    def _transitions(
        self, stem: str, place: Place, keys: Sequence[ir.Field], cases: list[Case]
    ) -> list[Json]:
        transitions = []
        for masks, target in cases:
            value = mask = width = 0
            for key, (key_value, key_mask) in zip(keys, masks, strict=True):
                padded = key.width + -key.width % 8  # BMv2 gives each key whole bytes
                value, mask, width = value << padded | key_value, mask << padded | key_mask, width + padded
            if not mask:
                break
            is_exact = mask.bit_count() == sum(key.width for key in keys)
            match = {
                "value": hexadecimal(value, width),
                "mask": None if is_exact else hexadecimal(mask, width),
            }
            transitions.append({"type": "hexstr", **match, "next_state": target})
        else:
            target = self._reserve(f"{stem}.no_match")
            refusal = ir.Primitive(place, "verify", (ir.Num(0), ir.Num(self.errors["NoMatch"])))
            self._state(target, place, [refusal], [], [([], None)])
        return [*transitions, {"type": "default", "value": None, "mask": None, "next_state": target}]

    def _operation(self, step: ir.Primitive) -> Json:
        operation = self.operands.primitive(step)
        match step.name, step.operands:
            case "assign", _:
                return operation | {"op": "set"}
            case "verify", (
                ir.Num() | ir.Field() | ir.Op() as condition,
                ir.Num() | ir.Field() | ir.Op() as error,
            ):
                return operation | {"parameters": [test(condition), number(error)]}
            case "extract_VL", (_, ir.Num() | ir.Field() | ir.Op() as size):
                operation["parameters"][1] = typed("expression", number(size))
                return operation
            case "extract" | "advance", _:
                return operation
        return {"op": "primitive", "parameters": [operation]}
