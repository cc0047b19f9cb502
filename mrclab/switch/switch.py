"""One switch: the state that a pipeline's code runs on, and the means to change it."""

import logging
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from functools import partial
from random import Random

from mrclab.errors import InputError
from mrclab.fabric.program import Count, Entry
from mrclab.switch.compiled import compiled
from mrclab.switch.entries import to_entries, to_key, to_row
from mrclab.switch.pipeline import Pipeline
from mrclab.switch.profiles import Group, Member
from mrclab.switch.replication import Output, Replica, Replicator
from mrclab.switch.runtime import Meter, Rates, ValueSet
from mrclab.switch.schema import INDIRECT, ONE_PACKET, ArraySpec
from mrclab.switch.tables import Direct, Table, new_table

OnLog = Callable[[str], None]
OnDigest = Callable[[str, list[int]], None]

_logger = logging.getLogger("mrclab.switch")


class State:
    """What the generated code binds, by the schema's numbers. Arrays hold only the cells in use."""

    def __init__(self, pipeline: Pipeline, seed: int) -> None:
        schema = pipeline.schema
        self.random = Random(seed)
        self.on_log: OnLog = partial(_logger.info, "%s")
        self.on_digest: OnDigest = partial(_logger.info, "digest %s: %s")
        self.digest_listeners: list[OnDigest] = []  # P4Runtime hears them whatever `on_digest` is set to
        self.tables = {
            spec.number: new_table(spec) for spec in schema.tables.values() if spec.name in schema.table_names
        }
        self.lookups = {number: table.lookup for number, table in self.tables.items()}
        self.counters = [defaultdict[int, int](int) for _ in schema.counters]
        self.registers: list[dict[int, int]] = [{} for _ in schema.registers]
        self.meters = [defaultdict[int, Meter](Meter) for _ in schema.meters]
        self.value_sets: list[ValueSet] = [[] for _ in schema.value_sets]
        self.multicast_groups: dict[int, Sequence[Replica]] = {}
        self.clone_sessions: dict[int, Sequence[Replica]] = {}
        self.replicator = partial(Replicator, pipeline.slots, self.multicast_groups, self.clone_sessions)

    def send_digest(self, name: str, values: list[int]) -> None:
        for listener in self.on_digest, *self.digest_listeners:
            listener(name, values)


class Switch:
    """`receive(frame, port, now)` runs ingress, and gives what its `Ports` are to queue and send.

    Ports run from 0 to 510. `now` is in ticks, and only meters need to know how long one is. Tables,
    actions and arrays go by their full name, or by a unique dotted suffix of it.
    """

    def __init__(
        self, pipeline: Pipeline, seed: int = 0, ticks_per_s: int = 1_000_000, state: State | None = None
    ) -> None:
        self.pipeline = pipeline
        self.ticks_per_s = ticks_per_s
        self.state = state or State(pipeline, seed)
        # A caller who brings the state may be watching its lookups, which C would not repeat.
        in_c = None if state else compiled(pipeline).library
        self.is_in_c = in_c is not None
        self.receive = in_c.build(self.state) if in_c else pipeline.build(self.state)
        self.multicast_groups = self.state.multicast_groups
        self.clone_sessions = self.state.clone_sessions
        self._schema = pipeline.schema

    @property
    def on_log(self) -> OnLog:
        """Is given each line of `log_msg`. Until it is set, they go to the logger `mrclab.switch`."""
        return self.state.on_log

    @on_log.setter
    def on_log(self, callback: OnLog) -> None:
        self.state.on_log = callback

    @property
    def on_digest(self) -> OnDigest:
        """Is given each digest's name and the values of its fields. Until it is set, they are logged."""
        return self.state.on_digest

    @on_digest.setter
    def on_digest(self, callback: OnDigest) -> None:
        self.state.on_digest = callback

    def process(self, frame: bytes, port: int, now: int) -> Sequence[Output]:
        """The port, priority and frame of each packet sent, if every port is idle."""
        sent, pending = [], deque(self.receive(frame, port, now))
        while pending:
            out_port, priority, packet = pending.popleft()
            if isinstance(packet, bytes):
                sent.append((out_port, priority, packet))
            else:
                pending += packet[1](now, 0, 0)
        return tuple(sent)

    def table(self, name: str) -> Table:
        return self.state.tables[self._schema.table_names[name].number]

    def insert(self, entry: Entry) -> None:
        spec = self._schema.table_names[entry.table]
        key, row = to_key(spec, entry.match, entry.priority), to_row(spec, entry.action, entry.params)
        self.state.tables[spec.number].insert(key, row)

    def insert_group(self, members: Sequence[Entry]) -> None:
        """Makes one entry of several with the same key. The table's selector picks among their actions."""
        if not members:
            raise InputError("A group needs at least one member.")
        table = self.table(members[0].table)
        spec = table.spec
        if not (spec.profile and spec.profile.has_selector):
            raise InputError(f"{spec.name} has no action selector, so each entry has only one action.")
        keys = {to_key(spec, entry.match, entry.priority) for entry in members}
        if len(keys) > 1 or any(self.table(entry.table) is not table for entry in members):
            raise InputError(f"{spec.name}: the members of a group need the same table, key and priority.")
        rows = [to_row(spec, entry.action, entry.params) for entry in members]
        table.insert(keys.pop(), (INDIRECT, Group(Member(*each) for each in enumerate(rows))))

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
        """A group is listed as one entry for each member."""
        found = self.table(table)
        return [entry for key, row in found.rows.items() for entry in to_entries(found.spec, key, row)]

    def set_idle_timeout(self, entry: Entry, timeout_ticks: int, now: int) -> None:
        """Starts the timer of an entry that is in its table. With a timeout of 0, it is never idle."""
        table = self.table(entry.table)
        if not table.spec.has_timeouts:
            raise InputError(f"{table.spec.name} has no idle timeouts. Give it `support_timeout = true`.")
        if timeout_ticks < 0:
            raise InputError(f"{table.spec.name}: an idle timeout cannot be negative.")
        direct: Direct = table.row(to_key(table.spec, entry.match, entry.priority))[-1]
        direct.hit_at, direct.timeout_ticks = now, timeout_ticks

    def idle_entries(self, now: int) -> list[Entry]:
        """Those that no packet has hit for their timeout or longer. They stay until they are deleted."""
        return [
            entry
            for table in self.state.tables.values()
            for key in table.idle_keys(now)
            for entry in to_entries(table.spec, key, table.rows[key])[:1]
        ]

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

    def register_cells(self, name: str) -> dict[int, int]:
        """The cells of a register array that are not zero."""
        cells = self.state.registers[self._schema.register_names[name].number]
        return {index: value for index, value in sorted(cells.copy().items()) if value}

    def register_names(self) -> list[str]:
        return list(self._schema.registers)

    def set_register(self, name: str, index: int, value: int) -> None:
        spec = _checked(self._schema.register_names[name], index)
        if value >> spec.width:
            raise InputError(f"{spec.name}: {value:#x} does not fit in its {spec.width} bits.")
        self.state.registers[spec.number][index] = value

    def set_meter(self, name: str, index: int, rates: Rates | None) -> None:
        spec = _checked(self._schema.meter_names[name], index)
        self.state.meters[spec.number][index] = Meter(rates, self.ticks_per_s)


def _checked(array: ArraySpec, index: int) -> ArraySpec:
    if not 0 <= index < array.size:
        raise InputError(f"{array.name} has no index {index}: its size is {array.size}.")
    return array
