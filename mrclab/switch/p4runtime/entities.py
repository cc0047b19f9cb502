"""One pipeline on one switch: hands each P4Runtime entity to what reads or writes its kind."""

from collections.abc import Callable

from grpc import StatusCode

from mrclab.bindings import Message
from mrclab.switch.p4runtime.arrays import Arrays
from mrclab.switch.p4runtime.config import (
    DELETE,
    INSERT,
    MODIFY,
    Add,
    Config,
    Update,
    by_id,
    check_existence,
    selected,
)
from mrclab.switch.p4runtime.data import DataType
from mrclab.switch.p4runtime.digests import Digest
from mrclab.switch.p4runtime.profiles import ActionProfile
from mrclab.switch.p4runtime.replicas import Replicas
from mrclab.switch.p4runtime.status import StatusError, invalid, unimplemented
from mrclab.switch.p4runtime.tables import Tables
from mrclab.switch.p4runtime.value_sets import ValueSets
from mrclab.switch.switch import Switch

_ALWAYS_THERE = {
    "counter_entry",
    "direct_counter_entry",
    "meter_entry",
    "direct_meter_entry",
    "register_entry",
    "value_set_entry",
}


class Entities:
    """`clock` tells the switch's time in ticks, and `send` takes a message for the controller's stream."""

    def __init__(
        self, config: Config, switch: Switch, clock: Callable[[], int], send: Callable[[Message], None]
    ) -> None:
        self.config = config
        self.switch = switch
        self._send = send
        self._profiles = {number: ActionProfile(info) for number, info in config.profiles.items()}
        self._digests: dict[str, Digest] = {}  # by name, those that are enabled
        switch.state.digest_listeners.append(self._offer_digest)
        self._tables = tables = Tables(config, switch, self._profiles, clock, send)
        arrays, replicas, value_sets = Arrays(config, switch), Replicas(switch), ValueSets(config, switch)
        self._kinds: dict[str, tuple[Callable[[Update], None], Callable[[Message, Add], None]]] = {
            "table_entry": (tables.write, tables.read),
            "direct_counter_entry": (tables.write_direct_counter, tables.read_direct_counters),
            "direct_meter_entry": (tables.write_direct_meter, tables.read_direct_meters),
            "counter_entry": (arrays.write_counter, arrays.read_counters),
            "meter_entry": (arrays.write_meter, arrays.read_meters),
            "register_entry": (arrays.write_register, arrays.read_registers),
            "value_set_entry": (value_sets.write, value_sets.read),
            "packet_replication_engine_entry": (replicas.write, replicas.read),
            "action_profile_member": (self._write_member, self._read_members),
            "action_profile_group": (self._write_group, self._read_groups),
            "digest_entry": (self._write_digest, self._read_digests),
        }

    def close(self) -> None:
        """Stops the timers."""
        self._tables.close()
        for digest in self._digests.values():
            digest.close()

    def _kind(self, entity: Message) -> str:
        kind: str | None = entity.WhichOneof("entity")
        if kind is None:
            raise invalid("The request has an empty entity.")
        if kind not in self._kinds:
            raise unimplemented(f"the entity {kind}")
        return kind

    def write(self, update: Update) -> None:
        kind = self._kind(update.entity)
        if update.type not in (INSERT, MODIFY, DELETE):
            raise invalid("The update is not an INSERT, a MODIFY or a DELETE.")
        if update.type != MODIFY and kind in _ALWAYS_THERE:
            raise invalid(f"A {kind} can only be modified.")
        self._kinds[kind][0](Update(update.type, getattr(update.entity, kind)))

    def read(self, entity: Message, add: Add) -> None:
        kind = self._kind(entity)
        self._kinds[kind][1](getattr(entity, kind), add)

    def _write_member(self, update: Update) -> None:
        by_id(self._profiles, update.entity.action_profile_id, "action profile").write_member(update)

    def _read_members(self, wanted: Message, add: Add) -> None:
        for _, profile in selected(self._profiles, wanted.action_profile_id, "action profile"):
            profile.read_members(wanted, add)

    def _write_group(self, update: Update) -> None:
        by_id(self._profiles, update.entity.action_profile_id, "action profile").write_group(update)

    def _read_groups(self, wanted: Message, add: Add) -> None:
        for _, profile in selected(self._profiles, wanted.action_profile_id, "action profile"):
            profile.read_groups(wanted, add)

    def _write_digest(self, update: Update) -> None:
        info = by_id(self.config.digests, update.entity.digest_id, "digest")
        name = info.preamble.name
        check_existence(update, name in self._digests, f"The entry for the digest {name}")
        if update.type == DELETE:
            self._digests.pop(name).close()
        elif update.type == MODIFY:
            self._digests[name].configure(update.entity)
        else:
            data_type = DataType(info.type_spec, self.config.p4info.type_info, name)
            if self.config.pipeline.schema.digest_sizes.get(name) != {data_type.count}:
                raise invalid(
                    f"The JSON has no digest {name} with the P4Info's fields. Give `digest` a named struct."
                )
            self._digests[name] = Digest(update.entity, data_type, self._send)

    def _read_digests(self, wanted: Message, add: Add) -> None:
        for _, info in selected(self.config.digests, wanted.digest_id, "digest"):
            if digest := self._digests.get(info.preamble.name):
                add().digest_entry.CopyFrom(digest.entry)
            elif wanted.digest_id:
                raise StatusError(StatusCode.NOT_FOUND, f"The digest {info.preamble.name} has no entry.")

    def _offer_digest(self, name: str, values: list[int]) -> None:
        """Called in the thread that forwards."""
        if digest := self._digests.get(name):
            digest.offer(tuple(values))

    def acknowledge_digest(self, ack: Message) -> None:
        if digest := self._digests.get(by_id(self.config.digests, ack.digest_id, "digest").preamble.name):
            digest.acknowledge(ack.list_id)
