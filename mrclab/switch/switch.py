"""One switch: the state that a pipeline's code runs on, and the means to change it."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from random import Random

from mrclab.errors import InputError
from mrclab.fabric.program import Count, Entry
from mrclab.switch.entries import to_entry, to_key, to_row
from mrclab.switch.pipeline import Pipeline, Process
from mrclab.switch.replication import Replica, Replicator
from mrclab.switch.runtime import Meter, Rates
from mrclab.switch.schema import ONE_PACKET, ArraySpec
from mrclab.switch.tables import Direct, Table, new_table


class State:
    """What the generated code binds, by the schema's numbers. Arrays hold only the cells in use."""

    def __init__(self, pipeline: Pipeline, seed: int) -> None:
        schema = pipeline.schema
        self.random = Random(seed)
        self.tables = {
            spec.number: new_table(spec) for spec in schema.tables.values() if spec.name in schema.table_names
        }
        self.lookups = {number: table.lookup for number, table in self.tables.items()}
        self.counters = [defaultdict[int, int](int) for _ in schema.counters]
        self.registers: list[dict[int, int]] = [{} for _ in schema.registers]
        self.meters = [defaultdict[int, Meter](Meter) for _ in schema.meters]
        self.multicast_groups: dict[int, Sequence[Replica]] = {}
        self.clone_sessions: dict[int, Sequence[Replica]] = {}
        self.replicator = partial(Replicator, pipeline.slots, self.multicast_groups, self.clone_sessions)


class Switch:
    """`process(frame, port, now)` gives the (port, priority, frame) of each packet sent.

    Ports run from 0 to 510. `now` is in ticks, and only meters need to know how long one is. Tables,
    actions and arrays go by their full name, or by a unique dotted suffix of it.
    """

    def __init__(
        self, pipeline: Pipeline, seed: int = 0, ticks_per_s: int = 1_000_000, state: State | None = None
    ) -> None:
        self.pipeline = pipeline
        self.ticks_per_s = ticks_per_s
        self.state = state or State(pipeline, seed)
        self.process: Process = pipeline.build(self.state)
        self.multicast_groups = self.state.multicast_groups
        self.clone_sessions = self.state.clone_sessions
        self._schema = pipeline.schema

    def table(self, name: str) -> Table:
        return self.state.tables[self._schema.table_names[name].number]

    def insert(self, entry: Entry) -> None:
        spec = self._schema.table_names[entry.table]
        key, row = to_key(spec, entry.match, entry.priority), to_row(spec, entry.action, entry.params)
        self.state.tables[spec.number].insert(key, row)

    def modify(self, entry: Entry) -> None:
        table = self.table(entry.table)
        key = to_key(table.spec, entry.match, entry.priority)
        table.modify(key, to_row(table.spec, entry.action, entry.params))

    def delete(self, entry: Entry) -> None:
        table = self.table(entry.table)
        table.delete(to_key(table.spec, entry.match, entry.priority))

    def set_default(self, entry: Entry) -> None:
        """Makes the entry's action the one that its table runs on a miss."""
        table = self.table(entry.table)
        if entry.match or entry.priority:
            raise InputError(f"{table.spec.name}: a default entry has no key and no priority.")
        table.set_default(to_row(table.spec, entry.action, entry.params))

    def entries(self, table: str) -> list[Entry]:
        found = self.table(table)
        return [to_entry(found.spec, key, row) for key, row in found.rows.items()]

    def table_names(self) -> list[str]:
        return [table.spec.name for table in self.state.tables.values()]

    def counted(self, name: str) -> dict[int, Count]:
        """The cells of a counter array that are not zero."""
        cells = self.state.counters[self._schema.counter_names[name].number]
        return {index: Count(*divmod(cells[index], ONE_PACKET)) for index in sorted(cells) if cells[index]}

    def counter_names(self) -> list[str]:
        return list(self._schema.counters)

    def counter(self, name: str, index: int) -> Count:
        spec = _checked(self._schema.counter_names[name], index)
        return Count(*divmod(self.state.counters[spec.number].get(index, 0), ONE_PACKET))

    def direct_counter(self, entry: Entry) -> Count:
        table = self.table(entry.table)
        if not table.spec.has_counter:
            raise InputError(f"{table.spec.name} has no direct counter.")
        direct: Direct = table.row(to_key(table.spec, entry.match, entry.priority))[-1]
        return Count(*divmod(direct.count, ONE_PACKET))

    def register(self, name: str, index: int) -> int:
        spec = _checked(self._schema.register_names[name], index)
        return self.state.registers[spec.number].get(index, 0)

    def set_meter(self, name: str, index: int, rates: Rates | None) -> None:
        spec = _checked(self._schema.meter_names[name], index)
        self.state.meters[spec.number][index] = Meter(rates, self.ticks_per_s)


def _checked(array: ArraySpec, index: int) -> ArraySpec:
    if not 0 <= index < array.size:
        raise InputError(f"{array.name} has no index {index}: its size is {array.size}.")
    return array
