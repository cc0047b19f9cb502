"""BMv2's ingress and egress: graphs of tables and conditions. A run of plain statements is a table with no key."""

from dataclasses import dataclass, field
from itertools import groupby

from mrclab.compiler.emit.operands import Json, Operands, hexadecimal, number, test
from mrclab.compiler.lower import ir


@dataclass
class PipelineWriter:
    operands: Operands
    profiles: list[ir.Profile]
    actions: list[Json] = field(default_factory=list)
    _tables: dict[str, Json] = field(default_factory=dict)
    _conditions: list[Json] = field(default_factory=list)
    _shared_actions: dict[tuple[str, str], int] = field(default_factory=dict)  # by profile and action
    _nodes: int = 0

    def pipeline(self, name: str, block: ir.Block) -> Json:
        self._tables, self._conditions = {}, []
        first = self._block(block, None)
        return {
            "name": name,
            "id": int(name == "egress"),
            "init_table": first,
            "tables": list(self._tables.values())[::-1],
            "action_profiles": [
                self._profile(profile, at)
                for at, profile in enumerate(self.profiles)
                if profile.pipeline == name
            ],
            "conditionals": self._conditions[::-1],
        }

    def _profile(self, profile: ir.Profile, at: int) -> Json:
        written = {
            "name": profile.name,
            "id": at,
            **self.operands.source(profile.place),
            "max_size": profile.size,
        }
        if profile.algorithm:
            written["selector"] = {"algo": profile.algorithm, "input": list(map(number, profile.inputs))}
        return written

    def _number(self) -> int:
        self._nodes += 1
        return self._nodes

    def _block(self, block: ir.Block, then: str | None) -> str | None:
        """Its first node. It is built from the end, since each node names the next."""
        runs = [
            list(run) for _, run in groupby(block, lambda step: isinstance(step, ir.Primitive) or id(step))
        ]
        for run in reversed(runs):
            step = run[0]
            if isinstance(step, ir.If):
                then = self._condition(step, then)
            elif isinstance(step, ir.Apply):
                then = self._apply(step, then)
            else:
                name = f"step${self._number()}"
                action = ir.Action(name, step.place, {}, [], run, None)
                table = ir.Table(f"tbl_{name}", step.place, {}, [], [action], ir.ActionCall(action, []), True)
                then = self._apply(ir.Apply(step.place, table, {}), then)
        return then

    def _condition(self, step: ir.If, then: str | None) -> str | None:
        false_next, true_next = self._block(step.otherwise, then), self._block(step.then, then)
        if true_next == false_next:
            return true_next
        at = self._number()
        node = {
            "name": f"node${at}",
            "id": at,
            **self.operands.source(step.place),
            "expression": test(step.test),
        }
        self._conditions.append(node | {"true_next": true_next, "false_next": false_next})
        return f"node${at}"

    def _apply(self, step: ir.Apply, then: str | None) -> str:
        table = step.table
        starts = {outcomes: self._block(block, then) for outcomes, block in step.branches.items()}
        otherwise = starts.pop((), then)
        following = {outcome: start for outcomes, start in starts.items() for outcome in outcomes}
        if ir.HIT not in following:
            following = {action.name: following.get(action.name, otherwise) for action in table.actions}
        if table.name not in self._tables:
            self._tables[table.name] = self._table(table) | {
                "base_default_next": otherwise,
                "next_tables": following,
            }
        elif self._tables[table.name]["next_tables"] != following:
            raise step.place.error(
                f"table {table.name} is applied in two places, and BMv2 cannot go on differently after each. "
                "Declare a second table."
            )
        return table.name

    def _table(self, table: ir.Table) -> Json:
        ids = {action.name: self._action_id(table, action) for action in table.actions}

        def call(call: ir.ActionCall) -> Json:
            return {"action_id": ids[call.action.name], "action_data": list(map(hexadecimal, call.arguments))}

        kinds = [key.kind.replace("optional", "ternary") for key in table.keys]
        const = table.default_is_const
        # BMv2 refuses action_const where there is a profile.
        constancy = {"action_const": const and not table.profile, "action_entry_const": const}
        written = {
            "name": table.name,
            "id": self._number(),
            **self.operands.source(table.place),
            "key": [
                {
                    "match_type": kind,
                    "name": key.name,
                    "target": [key.field.header, key.field.name],
                    "mask": None,
                }
                for kind, key in zip(kinds, table.keys, strict=True)
            ],
            "match_type": next((kind for kind in ("range", "ternary", "lpm") if kind in kinds), "exact"),
            "type": "simple",
            "max_size": table.capacity,
            "with_counters": table.counter is not None,
            "support_timeout": table.support_timeout,
            "direct_meters": table.meter and table.meter.name,
            "action_ids": list(ids.values()),
            "actions": list(ids),
            "default_entry": call(table.default) | constancy,
        }
        if table.profile:
            written["type"] = "indirect_ws" if table.profile.algorithm else "indirect"
            written["action_profile"] = table.profile.name
        if table.entries is not None:
            written["entries"] = [
                {
                    "match_key": list(map(_match, kinds, table.keys, entry.matches)),
                    "action_entry": call(entry.call),
                    "priority": entry.priority,
                }
                for entry in table.entries
            ]
        return written

    def _action_id(self, table: ir.Table, action: ir.Action) -> int:
        """A profile's member names one action, whichever table then uses it."""
        if not table.profile:
            return self._action(action)
        key = table.profile.name, action.name
        if key not in self._shared_actions:
            self._shared_actions[key] = self._action(action)
        return self._shared_actions[key]

    def _action(self, action: ir.Action) -> int:
        data = [{"name": each.name, "bitwidth": each.width} for each in action.parameters]
        head = {"name": action.name, "id": len(self.actions), "runtime_data": data}
        self.actions.append(head | {"primitives": self.operands.primitives(action.body)})
        return len(self.actions) - 1


def _match(kind: str, key: ir.Key, match: tuple[int, int]) -> Json:
    first, second = (hexadecimal(part, key.field.width) for part in match)
    forms: dict[str, Json] = {
        "exact": {"key": first},
        "lpm": {"key": first, "prefix_length": match[1].bit_count()},
        "ternary": {"key": first, "mask": second},
        "range": {"start": first, "end": second},
    }
    return {"match_type": kind, **forms[kind]}
