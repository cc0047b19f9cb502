"""Lowers ingress or egress. The JSON has a graph of tables and conditions; this recovers its nesting."""

from graphlib import CycleError, TopologicalSorter

from mrclab.switch.document import Node
from mrclab.switch.generator import algebra as alg
from mrclab.switch.generator.ir import ZERO, Assign, Block, Do, Expr, If, call, const, first_of, var
from mrclab.switch.generator.layout import EXITED, NOW
from mrclab.switch.generator.operands import Operands
from mrclab.switch.generator.primitives import Primitives, counted, metered
from mrclab.switch.schema import ActionSpec, TableSpec

_END = ""
# A node that two branches share without joining there is lowered once for each.
MAX_LOWERED_NODES = 20_000


def _may_have_no_action(spec: TableSpec) -> bool:
    """It has no default, or may meet an empty group."""
    return spec.default is None or spec.profile is not None


class Control:
    def __init__(self, root: Node, name: str, primitives: Primitives) -> None:
        self.node = root["pipelines"].named(name)
        self.primitives = primitives
        self.layout = primitives.layout
        self.actions = {action["id"].integer(): action for action in root["actions"]}
        self.meters = root["meter_arrays"].by_name()
        self.tables = self.node["tables"].by_name()
        self.conditions = self.node["conditionals"].by_name()
        if list(self.node["action_calls"]):
            raise self.node["action_calls"].unsupported("action_calls")
        if _END in self.tables | self.conditions or self.tables.keys() & self.conditions.keys():
            raise self.node.malformed("every table and condition needs a name of its own")
        self.successors = {name: self._successors(name) for name in self.tables | self.conditions}
        self.joins = self._joins()
        self.lowered = 0

    def lower(self) -> Block:
        is_ingress = self.node["name"].text() == "ingress"
        return self.primitives.with_digests(self._whole) if is_ingress else self._whole()

    def _whole(self) -> Block:
        return [*self._sequence(self._target(self.node["init_table"]), _END), Assign(EXITED.text, ZERO)]

    def _target(self, name: Node) -> str:
        if not name.present:
            return _END
        if name.text() not in self.tables:
            name.one_of(self.conditions, "table or condition")
        return name.text()

    def _successors(self, name: str) -> dict[str, str]:
        """Where each outcome of a node leads: true and false, hit and miss, or the name of an action."""
        if name in self.conditions:
            return {key: self._target(self.conditions[name][key]) for key in ("true_next", "false_next")}
        table = self.tables[name]
        following = table["next_tables"]
        by_hit = following.has("__HIT__") or following.has("__MISS__")
        outcomes = ["__HIT__", "__MISS__"] if by_hit else [action.text() for action in table["actions"]]
        successors = {
            key: self._target(following[key] if following.has(key) else table["base_default_next"])
            for key in outcomes
        }
        if not by_hit and _may_have_no_action(self.primitives.schema.tables[name]):
            successors["__NO_ACTION__"] = self._target(table["base_default_next"])
        return successors

    def _joins(self) -> dict[str, str]:
        """For each node, the first node that all its outcomes lead to."""
        graph = {name: list(successors.values()) for name, successors in self.successors.items()}
        try:
            order = list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            raise self.node.unsupported(f"a loop in a control (through '{error.args[1][0]}')") from None
        joins: dict[str, str] = {}
        depth = {_END: 0}
        for name in filter(None, order):
            ends = set(graph[name]) or {_END}
            while len(ends) > 1:
                furthest = max(ends, key=depth.__getitem__)
                ends = ends - {furthest} | {joins[furthest]}
            joins[name] = ends.pop()
            depth[name] = depth[joins[name]] + 1
        return joins

    def _sequence(self, name: str, stop: str) -> Block:
        block: Block = []
        while name != stop:
            self.lowered += 1
            if self.lowered > MAX_LOWERED_NODES:
                raise self.node.unsupported(f"a control of more than {MAX_LOWERED_NODES:,} steps")
            step = self._condition(name) if name in self.conditions else self._table(name)
            block.append(If(alg.compare("==", EXITED, ZERO), step))
            name = self.joins[name]
        return block

    def _after(self, name: str, outcome: str) -> Block:
        """What follows one outcome of a node, up to where it meets the others."""
        successors = self.successors[name]
        return self._sequence(successors[outcome], self.joins[name]) if outcome in successors else []

    def _condition(self, name: str) -> Block:
        test = Operands(self.layout).test(self.conditions[name]["expression"])
        return [If(test, self._after(name, "true_next"), self._after(name, "false_next"))]

    def _table(self, name: str) -> Block:
        spec = self.primitives.schema.tables[name]
        row = var(f"row{spec.number}")
        missed = call("missed", row, number=spec.number, low=0, high=1)
        take_default = Assign(row.text, call("default", number=spec.number))
        if spec.default and spec.default_is_const:
            action = spec.action_list[spec.default[0]]
            on_miss = self._run(spec, action, [const(value) for value in spec.default[1:]])
        elif spec.keys and "__HIT__" not in self.successors[name]:
            # Hit or miss, the row says what to do, so one copy of the actions serves both.
            choose = If(missed, [take_default], self._direct_resources(spec, row))
            return [self._lookup(spec, row), choose, *self._dispatch(spec, row, _may_have_no_action(spec))]
        else:
            on_miss = [take_default, *self._dispatch(spec, row, _may_have_no_action(spec))]
        on_miss += self._after(name, "__MISS__")
        if not spec.keys:
            return on_miss
        on_hit = self._direct_resources(spec, row) + self._dispatch(spec, row, spec.profile is not None)
        return [self._lookup(spec, row), If(missed, on_miss, on_hit + self._after(name, "__HIT__"))]

    def _lookup(self, spec: TableSpec, row: Expr) -> Assign:
        parts = []
        for key, node in zip(spec.keys, self.tables[spec.name]["key"], strict=True):
            target = node["target"]
            is_validity = node["match_type"].value == "valid"
            value = self.layout.header(target).valid if is_validity else self.layout.field(target).value
            if not is_validity:  # as in BMv2, a key in a header that is not valid is 0
                value = alg.choose(alg.truth(self.layout.header(target[0]).valid), value, ZERO)
            parts.append((alg.binary("&", value, const(key.mask)), key.width))
        if spec.kind == "exact" and len(parts) > 1:
            wanted = call("tuple", *(value for value, _ in parts))
        else:
            wanted = alg.concatenation(parts)
        return Assign(row.text, call("lookup", wanted, number=spec.number))

    def _direct_resources(self, spec: TableSpec, row: Expr) -> Block:
        block: Block = [counted("count_entry", row)] if spec.has_counter else []
        if spec.has_timeouts:
            block.append(Do(call("note_hit", row, NOW)))
        if spec.meter:
            run, colour = metered(spec.meter, "meter_entry", row)
            block += [run, self.layout.field(self.meters[spec.meter.name]["result_target"]).store(colour)]
        return block

    def _member(self, spec: TableSpec, row: Expr) -> Block:
        """Replaces a row that points to a group with the row of one of its members."""
        if not spec.profile:
            return []
        selector = self.node["action_profiles"].named(spec.profile.name)["selector"]
        flow_hash = alg.bits(Operands(self.layout).calculation(selector), 0, 32) if selector.present else ZERO
        is_indirect = call("is_indirect", row, low=0, high=1)
        return [If(is_indirect, [Assign(row.text, call("member", row, flow_hash, number=spec.number))])]

    def _dispatch(self, spec: TableSpec, row: Expr, may_have_no_action: bool) -> Block:
        chosen = call("item", row, ZERO, number=spec.number, low=-1, high=len(spec.action_list))
        cases = []
        for action in spec.action_list:
            parameters = [
                call("item", row, const(position), number=spec.number, low=low, high=high)
                for position, (low, high) in enumerate(spec.parameter_bounds(action), start=1)
            ]
            cases.append(
                (alg.compare("==", chosen, const(action.number)), self._run(spec, action, parameters))
            )
        if may_have_no_action or not cases:
            return self._member(spec, row) + first_of(cases, self._after(spec.name, "__NO_ACTION__"))
        return first_of(cases[:-1], cases[-1][1])

    def _run(self, spec: TableSpec, action: ActionSpec, parameters: list[Expr]) -> Block:
        body = self.primitives.action(list(self.actions[action.json_id]["primitives"]), parameters)
        return body + self._after(spec.name, action.name)
