"""Reads and writes of table entries, with their direct counters, meters and idle timeouts."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import time_ns

from grpc import StatusCode

from mrclab.bindings import Message
from mrclab.bindings import p4runtime_pb2 as p4rt
from mrclab.errors import InputError
from mrclab.switch.p4runtime.arrays import decode_count, decode_rates, encode_count, encode_rates
from mrclab.switch.p4runtime.config import (
    DELETE,
    INSERT,
    MODIFY,
    Add,
    Config,
    TableInfo,
    Update,
    by_id,
    selected,
)
from mrclab.switch.p4runtime.profiles import ActionProfile, Target
from mrclab.switch.p4runtime.status import StatusError, invalid, unimplemented
from mrclab.switch.runtime import Meter
from mrclab.switch.schema import INDIRECT, Key, Row
from mrclab.switch.switch import Switch
from mrclab.switch.tables import Direct, Table

IDLE_SWEEP_S = 0.05
ENTRIES_PER_NOTIFICATION = 1024
NS_PER_S = 10**9


@dataclass
class _Notes:
    """What a controller wrote with an entry, that no packet sees."""

    controller_metadata: int = 0
    metadata: bytes = b""
    idle_timeout_ns: int = 0
    notified_at: int | None = None


_NO_NOTES = _Notes()


class Tables:
    def __init__(
        self,
        config: Config,
        switch: Switch,
        profiles: dict[int, ActionProfile],
        clock: Callable[[], int],
        send: Callable[[Message], None],
    ) -> None:
        self._config = config
        self._switch = switch
        self._profiles = profiles
        self._clock = clock
        self._send = send
        self._notes: dict[tuple[int, Key], _Notes] = {}  # by table id and key
        self._sweep_timer: asyncio.TimerHandle | None = None

    def close(self) -> None:
        if self._sweep_timer:
            self._sweep_timer.cancel()

    def _table(self, table_id: int) -> tuple[TableInfo, Table]:
        info = by_id(self._config.tables, table_id, "table")
        return info, self._switch.state.tables.get(info.spec.number) or Table(info.spec)

    def write(self, update: Update) -> None:
        entry = update.entity
        info, table = self._table(entry.table_id)
        key = info.key(entry)
        if key is None:
            self._write_default(update, info, table)
        elif update.type == DELETE:
            former = table.rows.get(key)
            table.delete(key)
            self._release(info, former)
        else:
            self._write_entry(update, info, table, key)
        if update.type != DELETE and (entry.controller_metadata or entry.metadata or entry.idle_timeout_ns):
            self._notes[info.id, key] = _Notes(
                entry.controller_metadata, entry.metadata, entry.idle_timeout_ns
            )
        else:
            self._notes.pop((info.id, key), None)

    def _write_default(self, update: Update, info: TableInfo, table: Table) -> None:
        entry = update.entity
        if update.type != MODIFY:
            raise invalid("A default entry can only be modified.")
        if entry.idle_timeout_ns or entry.HasField("time_since_last_hit"):
            raise invalid("A default entry does not time out.")
        for field, resource in ("counter_data", "counter"), ("meter_config", "meter"):
            if entry.HasField(field):
                _require(info, resource, None)
        if info.spec.default_is_const or info.spec.profile:
            raise StatusError(StatusCode.PERMISSION_DENIED, f"{info.spec.name} has a constant default.")
        table.set_default(info.row(entry) if entry.HasField("action") else None)

    def _write_entry(self, update: Update, info: TableInfo, table: Table, key: Key) -> None:
        entry = update.entity
        if entry.idle_timeout_ns and not info.spec.has_timeouts:
            raise invalid(f"The entries of {info.spec.name} do not time out.")
        if entry.idle_timeout_ns < 0 or entry.HasField("time_since_last_hit"):
            raise invalid(
                "An entry's idle_timeout_ns cannot be negative, nor its time_since_last_hit written."
            )
        count = rates = None
        if entry.HasField("counter_data"):
            _require(info, "counter", key)
            count = decode_count(entry.counter_data)
        if entry.HasField("meter_config"):
            _require(info, "meter", key)
            rates = decode_rates(entry.meter_config)
        if entry.HasField("action"):
            self._set_action(update, info, table, key)
        elif update.type == INSERT:
            raise invalid("The entry needs an action.")
        row = table.row(key)
        if not table.has_direct:
            return
        direct: Direct = row[-1]
        if count is not None:
            direct.count = count
        if rates != direct.meter.rates:
            direct.meter = Meter(rates, self._switch.ticks_per_s)
        timeout_ticks = -(-entry.idle_timeout_ns * self._switch.ticks_per_s // NS_PER_S)
        if update.type == INSERT or timeout_ticks != direct.timeout_ticks:
            direct.hit_at, direct.timeout_ticks = self._clock(), timeout_ticks
        if timeout_ticks and not self._sweep_timer:
            self._sweep_later()

    def _set_action(self, update: Update, info: TableInfo, table: Table, key: Key) -> None:
        store = table.insert if update.type == INSERT else table.modify
        if not info.spec.profile:
            store(key, info.row(update.entity))
            return
        former = table.rows.get(key)
        row = (INDIRECT, self._profiles[info.profile_id].acquire(update.entity.action))
        try:
            store(key, row)
        except InputError:
            self._release(info, row)
            raise
        self._release(info, former)

    def _release(self, info: TableInfo, row: Row | None) -> None:
        if row and (target := _target(row)):
            self._profiles[info.profile_id].release(target)

    def _matching(self, wanted: Message) -> Iterator[tuple[TableInfo, Key, Row]]:
        """A table id of 0 stands for every table, and an empty key for every entry."""
        for table_id, _ in selected(self._config.tables, wanted.table_id, "table"):
            info, table = self._table(table_id)
            if wanted.is_default_action:
                yield info, info.key(wanted), table.default
            elif wanted.match:
                if not wanted.table_id:
                    raise invalid("A read by key needs a table id.")
                if (key := info.key(wanted)) in table.rows:
                    yield info, key, table.rows[key]
            elif not wanted.priority:
                yield from ((info, key, row) for key, row in table.rows.items())
            elif info.spec.kind == "priority":
                yield from ((info, key, row) for key, row in table.rows.items() if key[-1] == wanted.priority)

    def read(self, wanted: Message, add: Add) -> None:
        with_counter, with_meter = wanted.HasField("counter_data"), wanted.HasField("meter_config")
        with_age, action_id = wanted.HasField("time_since_last_hit"), wanted.action.action.action_id
        if with_age and (
            wanted.is_default_action
            or (wanted.table_id and not self._table(wanted.table_id)[0].spec.has_timeouts)
        ):
            raise invalid("Only the entries of a table with support_timeout have a time_since_last_hit.")
        for info, key, row in self._matching(wanted):
            notes = self._notes.get((info.id, key), _NO_NOTES)
            if (
                (action_id and action_id != info.action_id(row))
                or wanted.controller_metadata not in (0, notes.controller_metadata)
                or wanted.metadata not in (b"", notes.metadata)
            ):
                continue
            if notes is _NO_NOTES and info.action_id(row) and not (with_counter or with_meter or with_age):
                add.encoded_entry(info.entry_bytes(key, row))
                continue
            entry = add().table_entry
            self._identify(info, key, entry)
            if target := _target(row):
                entry.action.CopyFrom(target.action)
            elif info.action_id(row):
                info.encode_action(row, entry.action.action)
            if key is not None and with_counter and info.spec.has_counter:
                encode_count(row[-1].count, entry.counter_data)
            if key is not None and with_meter and info.spec.meter:
                encode_rates(row[-1].meter, entry.meter_config)
            if with_age and info.spec.has_timeouts:
                ticks = max(self._clock() - row[-1].hit_at, 0)
                entry.time_since_last_hit.elapsed_ns = ticks * NS_PER_S // self._switch.ticks_per_s

    def _identify(self, info: TableInfo, key: Key, entry: Message) -> None:
        info.encode_key(key, entry)
        if notes := self._notes.get((info.id, key)):
            entry.controller_metadata, entry.metadata = notes.controller_metadata, notes.metadata
            entry.idle_timeout_ns = notes.idle_timeout_ns

    def _sweep_later(self) -> None:
        self._sweep_timer = asyncio.get_running_loop().call_later(IDLE_SWEEP_S, self._sweep)

    def _sweep(self) -> None:
        """An entry that stays idle is reported again after each further timeout."""
        self._sweep_later()
        now, due = self._clock(), []
        for table_id in self._config.tables:
            info, table = self._table(table_id)
            for key in table.idle_keys(now):
                notes = self._notes.get((table_id, key))
                if notes and (
                    notes.notified_at is None or now - notes.notified_at >= table.rows[key][-1].timeout_ticks
                ):
                    notes.notified_at = now
                    due.append((info, key))
        for start in range(0, len(due), ENTRIES_PER_NOTIFICATION):
            response = p4rt.StreamMessageResponse(idle_timeout_notification={"timestamp": time_ns()})
            for info, key in due[start : start + ENTRIES_PER_NOTIFICATION]:
                self._identify(info, key, response.idle_timeout_notification.table_entry.add())
            self._send(response)

    def _direct(self, entity: Message, resource: str) -> Direct:
        info, table = self._table(entity.table_entry.table_id)
        key = info.key(entity.table_entry)
        _require(info, resource, key)
        direct: Direct = table.row(key)[-1]
        return direct

    def _directs(self, wanted: Message, resource: str) -> Iterator[tuple[TableInfo, Key, Row]]:
        if not wanted.HasField("table_entry"):
            raise invalid(f"A direct {resource} is found by its table_entry.")
        entry = wanted.table_entry
        if entry.match or entry.is_default_action:
            self._direct(wanted, resource)
        elif entry.table_id:
            _require(self._table(entry.table_id)[0], resource, ())
        for info, key, row in self._matching(entry):
            if _has(info, resource):
                yield info, key, row

    def write_direct_counter(self, update: Update) -> None:
        direct = self._direct(update.entity, "counter")
        if update.entity.HasField("data"):
            direct.count = decode_count(update.entity.data)

    def read_direct_counters(self, wanted: Message, add: Add) -> None:
        for info, key, row in self._directs(wanted, "counter"):
            entry = add().direct_counter_entry
            info.encode_key(key, entry.table_entry)
            encode_count(row[-1].count, entry.data)

    def write_direct_meter(self, update: Update) -> None:
        rates = decode_rates(update.entity.config) if update.entity.HasField("config") else None
        self._direct(update.entity, "meter").meter = Meter(rates, self._switch.ticks_per_s)

    def read_direct_meters(self, wanted: Message, add: Add) -> None:
        for info, key, row in self._directs(wanted, "meter"):
            entry = add().direct_meter_entry
            info.encode_key(key, entry.table_entry)
            encode_rates(row[-1].meter, entry.config)


def _target(row: Row) -> Target | None:
    return row[1] if row[0] == INDIRECT and isinstance(row[1], Target) else None


def _has(info: TableInfo, resource: str) -> bool:
    return info.spec.has_counter if resource == "counter" else info.spec.meter is not None


def _require(info: TableInfo, resource: str, key: Key) -> None:
    if not _has(info, resource):
        raise invalid(f"{info.spec.name} has no direct {resource}.")
    if key is None:
        raise unimplemented(f"a direct {resource} on a default entry")
