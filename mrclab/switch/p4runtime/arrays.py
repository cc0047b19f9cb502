"""Reads and writes of counters, meters and registers, by index."""

from collections.abc import Sequence

from grpc import StatusCode

from mrclab.bindings import Message
from mrclab.switch.p4runtime.config import Add, Config, Update, by_id, selected
from mrclab.switch.p4runtime.data import DataType
from mrclab.switch.p4runtime.status import StatusError, invalid, unimplemented
from mrclab.switch.runtime import Meter, Rates
from mrclab.switch.schema import ONE_PACKET, ArraySpec
from mrclab.switch.switch import Switch


class Arrays:
    def __init__(self, config: Config, switch: Switch) -> None:
        self._config = config
        self._state = switch.state
        self._ticks_per_s = switch.ticks_per_s

    def write_counter(self, update: Update) -> None:
        entry = update.entity
        array = by_id(self._config.counters, entry.counter_id, "indexed counter")
        indices = _indices(array, entry)
        if entry.HasField("data"):
            _fill(self._state.counters[array.number], indices, decode_count(entry.data))

    def read_counters(self, wanted: Message, add: Add) -> None:
        for counter_id, array in selected(self._config.counters, wanted.counter_id, "indexed counter"):
            cells = self._state.counters[array.number]
            for index in _indices(array, wanted):
                entry = add().counter_entry
                entry.counter_id, entry.index.index = counter_id, index
                encode_count(cells.get(index, 0), entry.data)

    def write_meter(self, update: Update) -> None:
        entry = update.entity
        array = by_id(self._config.meters, entry.meter_id, "indexed meter")
        rates = decode_rates(entry.config) if entry.HasField("config") else None
        for index in _indices(array, entry):
            self._state.meters[array.number][index] = Meter(rates, self._ticks_per_s)

    def read_meters(self, wanted: Message, add: Add) -> None:
        for meter_id, array in selected(self._config.meters, wanted.meter_id, "indexed meter"):
            for index in _indices(array, wanted):
                entry = add().meter_entry
                entry.meter_id, entry.index.index = meter_id, index
                encode_rates(self._state.meters[array.number].get(index) or Meter(), entry.config)

    def _register(self, info: Message) -> tuple[ArraySpec, DataType]:
        array = self._config.pipeline.schema.register_names[info.preamble.name]
        cell = DataType(info.type_spec, self._config.p4info.type_info, array.name)
        if not cell.is_scalar:
            raise unimplemented(f"a struct in a register, as in {array.name}")
        return array, cell

    def write_register(self, update: Update) -> None:
        entry = update.entity
        array, cell = self._register(by_id(self._config.registers, entry.register_id, "register"))
        value = cell.decode(entry.data)
        if value >> array.width:
            raise invalid(f"{array.name}: the P4Info and the JSON give it different widths.")
        _fill(self._state.registers[array.number], _indices(array, entry), value)

    def read_registers(self, wanted: Message, add: Add) -> None:
        for register_id, info in selected(self._config.registers, wanted.register_id, "register"):
            array, cell = self._register(info)
            cells = self._state.registers[array.number]
            for index in _indices(array, wanted):
                entry = add().register_entry
                entry.register_id, entry.index.index = register_id, index
                cell.encode(iter([cells.get(index, 0)]), entry.data)


def _indices(array: ArraySpec, entry: Message) -> Sequence[int]:
    if not entry.HasField("index"):
        return range(array.size)
    if not 0 <= entry.index.index < array.size:
        code = StatusCode.INVALID_ARGUMENT if entry.index.index < 0 else StatusCode.OUT_OF_RANGE
        raise StatusError(code, f"{array.name} has no index {entry.index.index}: its size is {array.size}.")
    return [entry.index.index]


def _fill(cells: dict[int, int], indices: Sequence[int], value: int) -> None:
    for index in indices:
        if value:
            cells[index] = value
        else:
            cells.pop(index, None)


def decode_count(data: Message) -> int:
    if data.packet_count < 0 or data.byte_count < 0:
        raise invalid("A count cannot be negative.")
    return int(data.packet_count * ONE_PACKET + data.byte_count)


def encode_count(count: int, data: Message) -> None:
    data.packet_count, data.byte_count = divmod(count, ONE_PACKET)


def decode_rates(config: Message) -> Rates:
    rates = Rates(config.cir, config.cburst, config.pir, config.pburst)
    if min(rates) < 0 or rates.committed_per_s > rates.peak_per_s:
        raise invalid("A meter's rates and bursts cannot be negative, nor its CIR above its PIR.")
    return rates


def encode_rates(meter: Meter, config: Message) -> None:
    """A meter that was never configured leaves its config absent."""
    if meter.rates is not None:
        config.cir, config.cburst, config.pir, config.pburst = meter.rates
