"""Reads and writes of each kind of P4Runtime entity, on one switch."""

from collections.abc import Callable, Iterator, Sequence

from grpc import StatusCode

from mrclab.bindings import Message
from mrclab.bindings import p4runtime_pb2 as p4rt
from mrclab.switch.p4runtime.config import Config, TableInfo, Update, by_id
from mrclab.switch.p4runtime.status import StatusError, invalid, unimplemented
from mrclab.switch.replication import Replica
from mrclab.switch.runtime import Meter, Rates
from mrclab.switch.schema import ONE_PACKET, ArraySpec, Key, Row
from mrclab.switch.switch import Switch
from mrclab.switch.tables import Direct, Table

INSERT, MODIFY, DELETE = p4rt.Update.INSERT, p4rt.Update.MODIFY, p4rt.Update.DELETE
# BMv2 keeps the upper half of the group ids for the clone sessions.
MAX_GROUP_ID = 2**15 - 1

# Adds an empty Entity to the answer. It is filled in where it lies, since protobuf 3 copies messages slowly.
Add = Callable[[], Message]


class Entities:
    def __init__(self, config: Config, switch: Switch) -> None:
        self.config = config
        self.switch = switch
        self.state = switch.state
        # What controllers attach to entries for their own use, by table id and key.
        self._cookies: dict[tuple[int, Key], tuple[int, bytes]] = {}
        self._writers = {
            "table_entry": self._write_table,
            "counter_entry": self._write_counter,
            "direct_counter_entry": self._write_direct_counter,
            "meter_entry": self._write_meter,
            "direct_meter_entry": self._write_direct_meter,
            "packet_replication_engine_entry": self._write_replication,
        }
        self._readers = {
            "table_entry": self._read_tables,
            "counter_entry": self._read_counters,
            "direct_counter_entry": self._read_direct_counters,
            "meter_entry": self._read_meters,
            "direct_meter_entry": self._read_direct_meters,
            "packet_replication_engine_entry": self._read_replication,
        }

    def write(self, message: Message) -> None:
        update = self.config.update(message)
        if update.kind not in self._writers:
            raise unimplemented(f"writing a {update.kind}")
        if update.type != MODIFY and ("counter" in update.kind or "meter" in update.kind):
            raise invalid(f"A {update.kind} can only be modified.")
        self._writers[update.kind](update)

    def read(self, entity: Message, add: Add) -> None:
        kind = entity.WhichOneof("entity")
        if kind is None:
            raise StatusError(StatusCode.UNKNOWN, "The request has an empty entity.")
        if kind not in self._readers:
            raise unimplemented(f"reading a {kind}")
        self._readers[kind](getattr(entity, kind), add)

    def _table(self, table_id: int) -> tuple[TableInfo, Table]:
        info = by_id(self.config.tables, table_id, "table")
        return info, self.state.tables.get(info.spec.number) or Table(info.spec)

    def _write_table(self, update: Update) -> None:
        entry, key, row = update.entity, update.key, update.row
        info, table = self._table(entry.table_id)
        if entry.idle_timeout_ns or entry.HasField("time_since_last_hit"):
            raise invalid(f"The entries of {info.spec.name} do not time out.")
        count = rates = None
        if update.type != DELETE and entry.HasField("counter_data"):
            _require(info, "counter", key)
            count = _count(entry.counter_data)
        if update.type != DELETE and entry.HasField("meter_config"):
            _require(info, "meter", key)
            rates = _rates(entry.meter_config)
        if key is None:
            if update.type != MODIFY:
                raise invalid("A default entry can only be modified.")
            if info.spec.default_is_const:
                raise StatusError(StatusCode.PERMISSION_DENIED, f"{info.spec.name} has a constant default.")
            table.set_default(row)
        elif update.type == DELETE:
            table.delete(key)
        elif row is None:
            raise invalid("The entry needs an action.")
        else:
            (table.insert if update.type == INSERT else table.modify)(key, row)
            if count is not None:
                table.row(key)[-1].count = count
            if rates is not None:
                table.row(key)[-1].meter = Meter(rates, self.switch.ticks_per_s)
        self._cookies.pop((info.id, key), None)
        if update.type != DELETE and (entry.controller_metadata or entry.metadata):
            self._cookies[info.id, key] = entry.controller_metadata, entry.metadata

    def _matching(self, wanted: Message) -> Iterator[tuple[TableInfo, Key, Row]]:
        """A table id of 0 stands for every table, and an empty key for every entry."""
        for table_id in [wanted.table_id] if wanted.table_id else self.config.tables:
            info, table = self._table(table_id)
            if wanted.is_default_action:
                yield info, info.key(wanted), table.default
            elif wanted.table_id and (wanted.match or wanted.priority):
                if (key := info.key(wanted)) in table.rows:
                    yield info, key, table.rows[key]
            else:
                yield from ((info, key, row) for key, row in table.rows.items())

    def _read_tables(self, wanted: Message, add: Add) -> None:
        with_counter, with_meter = wanted.HasField("counter_data"), wanted.HasField("meter_config")
        for info, key, row in self._matching(wanted):
            entry = add().table_entry
            info.encode(key, row, entry)
            if cookie := self._cookies.get((info.id, key)):
                entry.controller_metadata, entry.metadata = cookie
            if key is not None and with_counter and info.spec.has_counter:
                _set_count(entry.counter_data, row[-1].count)
            if key is not None and with_meter and info.spec.meter:
                _set_rates(entry.meter_config, row[-1].meter)

    def _direct(self, entity: Message, resource: str) -> Direct:
        info, table = self._table(entity.table_entry.table_id)
        key = info.key(entity.table_entry)
        _require(info, resource, key)
        if key not in table.rows:
            raise invalid(f"{info.spec.name} has no such entry.")
        direct: Direct = table.rows[key][-1]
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

    def _write_direct_counter(self, update: Update) -> None:
        self._direct(update.entity, "counter").count = _count(update.entity.data)

    def _read_direct_counters(self, wanted: Message, add: Add) -> None:
        for info, key, row in self._directs(wanted, "counter"):
            entry = add().direct_counter_entry
            info.encode(key, row, entry.table_entry, with_action=False)
            _set_count(entry.data, row[-1].count)

    def _write_direct_meter(self, update: Update) -> None:
        self._direct(update.entity, "meter").meter = self._meter(update.entity)

    def _read_direct_meters(self, wanted: Message, add: Add) -> None:
        for info, key, row in self._directs(wanted, "meter"):
            entry = add().direct_meter_entry
            info.encode(key, row, entry.table_entry, with_action=False)
            _set_rates(entry.config, row[-1].meter)

    def _write_counter(self, update: Update) -> None:
        entry = update.entity
        array = by_id(self.config.counters, entry.counter_id, "indexed counter")
        count, cells = _count(entry.data), self.state.counters[array.number]
        for index in _indices(array, entry):
            if count:
                cells[index] = count
            else:
                cells.pop(index, None)

    def _read_counters(self, wanted: Message, add: Add) -> None:
        for counter_id in [wanted.counter_id] if wanted.counter_id else self.config.counters:
            array = by_id(self.config.counters, counter_id, "indexed counter")
            cells = self.state.counters[array.number]
            for index in _indices(array, wanted):
                entry = add().counter_entry
                entry.counter_id, entry.index.index = counter_id, index
                _set_count(entry.data, cells.get(index, 0))

    def _meter(self, entry: Message) -> Meter:
        return Meter(_rates(entry.config) if entry.HasField("config") else None, self.switch.ticks_per_s)

    def _write_meter(self, update: Update) -> None:
        array = by_id(self.config.meters, update.entity.meter_id, "indexed meter")
        for index in _indices(array, update.entity):
            self.state.meters[array.number][index] = self._meter(update.entity)

    def _read_meters(self, wanted: Message, add: Add) -> None:
        for meter_id in [wanted.meter_id] if wanted.meter_id else self.config.meters:
            array = by_id(self.config.meters, meter_id, "indexed meter")
            for index in _indices(array, wanted):
                entry = add().meter_entry
                entry.meter_id, entry.index.index = meter_id, index
                _set_rates(entry.config, self.state.meters[array.number].get(index) or Meter())

    def _replication(self, entry: Message) -> tuple[str, str, dict[int, Sequence[Replica]]]:
        """The kind of an entry, the name of its id, and the switch's entries of that kind."""
        kind = entry.WhichOneof("type")
        if kind == "multicast_group_entry":
            return kind, "multicast_group_id", self.state.multicast_groups
        if kind == "clone_session_entry":
            return kind, "session_id", self.state.clone_sessions
        raise invalid("The entry is neither a multicast group nor a clone session.")

    def _write_replication(self, update: Update) -> None:
        kind, id_name, groups = self._replication(update.entity)
        entry = getattr(update.entity, kind)
        group_id = getattr(entry, id_name)
        if not 0 < group_id <= MAX_GROUP_ID:
            code = StatusCode.OUT_OF_RANGE if group_id and "group" in kind else StatusCode.INVALID_ARGUMENT
            raise StatusError(code, f"A {id_name} runs from 1 to {MAX_GROUP_ID}.")
        if update.type == INSERT and group_id in groups:
            raise StatusError(StatusCode.ALREADY_EXISTS, f"The {id_name} {group_id} is in use.")
        if update.type != INSERT and group_id not in groups:
            raise StatusError(StatusCode.NOT_FOUND, f"The {id_name} {group_id} is not in use.")
        if update.type == DELETE:
            del groups[group_id]
            return
        if kind == "clone_session_entry" and (entry.class_of_service or entry.packet_length_bytes):
            raise unimplemented("a class of service or a length for clones")
        if not all(replica.WhichOneof("port_kind") for replica in entry.replicas):
            raise invalid("Every replica needs a port.")
        replicas = [Replica(r.egress_port or int.from_bytes(r.port), r.instance) for r in entry.replicas]
        if len(set(replicas)) < len(replicas):
            raise invalid("Two replicas have the same port and instance.")
        if any(replica.port >> 9 or replica.instance >> 16 for replica in replicas):
            raise invalid("A replica's port has 9 bits, and its instance 16.")
        groups[group_id] = replicas

    def _read_replication(self, wanted: Message, add: Add) -> None:
        kind, id_name, groups = self._replication(wanted)
        wanted_id = getattr(getattr(wanted, kind), id_name)
        if wanted_id and wanted_id not in groups:
            raise StatusError(StatusCode.NOT_FOUND, f"The {id_name} {wanted_id} is not in use.")
        for group_id in [wanted_id] if wanted_id else groups:
            entry = getattr(add().packet_replication_engine_entry, kind)
            setattr(entry, id_name, group_id)
            for replica in groups[group_id]:
                entry.replicas.add(egress_port=replica.port, instance=replica.instance)


def _has(info: TableInfo, resource: str) -> bool:
    return info.spec.has_counter if resource == "counter" else info.spec.meter is not None


def _require(info: TableInfo, resource: str, key: Key) -> None:
    if not _has(info, resource):
        raise invalid(f"{info.spec.name} has no direct {resource}.")
    if key is None:
        raise unimplemented(f"a direct {resource} on a default entry")


def _indices(array: ArraySpec, entry: Message) -> Sequence[int]:
    if not entry.HasField("index"):
        return range(array.size)
    if not 0 <= entry.index.index < array.size:
        code = StatusCode.INVALID_ARGUMENT if entry.index.index < 0 else StatusCode.UNKNOWN
        raise StatusError(code, f"{array.name} has no index {entry.index.index}: its size is {array.size}.")
    return [entry.index.index]


def _count(data: Message) -> int:
    if data.packet_count < 0 or data.byte_count < 0:
        raise invalid("A count cannot be negative.")
    return int(data.packet_count * ONE_PACKET + data.byte_count)


def _set_count(data: Message, count: int) -> None:
    data.packet_count, data.byte_count = divmod(count, ONE_PACKET)


def _rates(config: Message) -> Rates:
    rates = Rates(config.cir, config.cburst, config.pir, config.pburst)
    if min(rates) < 0 or rates.committed_per_s > rates.peak_per_s:
        raise invalid("A meter's rates and bursts cannot be negative, nor its CIR above its PIR.")
    return rates


def _set_rates(config: Message, meter: Meter) -> None:
    """A meter that was never configured leaves its config absent."""
    if meter.rates is not None:
        config.cir, config.cburst, config.pir, config.pburst = meter.rates
