"""What the controller asks of one switch, over P4Runtime."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

import grpc
from google.rpc import code_pb2, status_pb2

from mrclab.bindings import Message, p4runtime_pb2
from mrclab.controller.p4info import Pipeline
from mrclab.controller.profiles import HeldActions, Profiles
from mrclab.controller.session import Session
from mrclab.controller.stream import numbers_in
from mrclab.encoded import (
    CONFIG,
    ENTITIES,
    ENTITY,
    TABLE_ENTRY,
    UPDATES,
    SharedEntry,
    as_field,
    read_entity,
    take_field,
)
from mrclab.errors import MrclabError
from mrclab.fabric.program import (
    PORT_COUNTERS,
    CloneSession,
    Count,
    Entry,
    Replication,
    Writable,
    WriteKind,
    add_counts,
)
from mrclab.results.events import DigestSent, EntryIdle, Event, PacketIn, Warned

BATCH_ENTRIES = 500
TIMEOUT_S = 60
# Each digest at once. BMv2 holds back any that is the same, until it is acknowledged or this time is up.
DIGEST_CONFIG = {"max_timeout_ns": 0, "max_list_size": 1, "ack_timeout_ns": 10**9}
_UPDATE_TYPES = {
    kind: p4runtime_pb2.Update(type=kind).SerializeToString() for kind in ("INSERT", "MODIFY", "DELETE")
}


class Refusal(NamedTuple):
    entry: Writable
    code: str  # gRPC's name for it, such as ALREADY_EXISTS
    message: str


class WriteError(MrclabError):
    """A switch refused some entries. It took the others in their batch."""

    def __init__(self, switch: str, refusals: list[Refusal]) -> None:
        super().__init__(switch, refusals)
        self.switch = switch
        self.refusals = refusals

    def __str__(self) -> str:
        lines = [f"  {_title(each.entry)}: {each.code} {each.message}" for each in self.refusals[:5]]
        return "\n".join([f"{self.switch} refused {len(self.refusals)} of its entries:", *lines])


class _Update(NamedTuple):
    kind: WriteKind
    entity: Message  # or its bytes
    item: Writable  # to blame for a refusal


class SwitchClient:
    def __init__(
        self,
        name: str,
        address: str,
        device_id: int,
        pipeline: Pipeline,
        election_id: int = 1,
        on_event: Callable[[Event], None] | None = None,
    ) -> None:
        """`on_event` hears of packets, digests and idle entries, in another thread. It sets their times."""
        self.name = name
        self.address = address
        self.device_id = device_id
        self.pipeline = pipeline
        self._election_id = election_id
        self._on_event = on_event
        self._known: dict[Hashable, list[Entry]] = {}
        self._writes = 0
        self._profiles = Profiles()
        self._told_idle: set[Hashable] = set()
        self._session = Session(address, device_id, election_id, TIMEOUT_S, self._on_message)

    def close(self) -> None:
        self._session.close()

    def boot(self, entries: Sequence[Writable]) -> None:
        """Load the program, install the entries, and check that the switch holds them."""
        request = p4runtime_pb2.SetForwardingPipelineConfigRequest(
            device_id=self.device_id,
            election_id={"low": self._election_id},
            action="VERIFY_AND_COMMIT",
        )
        with self._calling("load the P4 program"):
            self._session.set_config(
                request.SerializeToString() + as_field(CONFIG, self.pipeline.config_bytes), timeout=TIMEOUT_S
            )
        self._profiles = Profiles()
        self._ask_for_digests()
        sent = self._send("INSERT", entries)
        self._known = _by_key(self.tables())
        for key, given in _by_key(sent).items():
            if (held := self._known.get(key, [])) != given:
                holds = " and ".join(map(str, held)) or "no such entry"
                raise MrclabError(
                    f"{self.name} was given {' and '.join(map(str, given))}, but holds {holds}."
                )

    def write(self, kind: WriteKind, entries: Sequence[Writable], counted: bool = True) -> None:
        self.writes_after_boot()
        try:
            self._send(kind, entries)
        finally:
            self._delete_unused_members()
        self._writes += len(entries) if counted else 0
        self._known = _by_key(self.tables())

    def writes_after_boot(self) -> int:
        """Ours, and anyone else's: an entry that has changed since the last look counts as one."""
        before, self._known = self._known, _by_key(self.tables())
        self._writes += sum(before.get(key) != self._known.get(key) for key in {*before, *self._known})
        return self._writes

    def tables(self) -> list[Entry]:
        """A group is listed as one entry for each member."""
        pipeline = self.pipeline
        profile_ids = {table: profile.preamble.id for table, profile in pipeline.profiles.items()}
        held = HeldActions(
            self._read(
                {kind: {"action_profile_id": number}}
                for number in set(profile_ids.values())
                for kind in ("action_profile_member", "action_profile_group")
            )
        )
        entries = []
        for entry in self._table_entries():
            if isinstance(entry, SharedEntry) and entry.action.HasField("action"):
                entries.append(pipeline.from_shared(entry))
            else:
                actions = held.of(entry, profile_ids.get(entry.table_id, 0))
                entries += [pipeline.decode(entry, action) for action in actions]
        return entries

    def _table_entries(self) -> list[Message]:
        return [entity.table_entry for entity in self._read([{"table_entry": {}}])]

    def counters(self, ports: Iterable[int]) -> dict[str, dict[int, Count]]:
        """Those that are not zero. To save time, mrc.p4's own are read only at these ports."""
        labels, wanted, ports = {}, [], list(ports)
        for counter in self.pipeline.counters:
            number = counter.preamble.id
            labels[number] = self.pipeline.program.counter_labels[counter.preamble.name]
            if labels[number] in PORT_COUNTERS:
                wanted += [{"counter_id": number, "index": {"index": n}} for n in ports if n < counter.size]
            else:
                wanted.append({"counter_id": number})
        counts: dict[str, dict[int, Count]] = {}
        for entity in self._read({"counter_entry": each} for each in wanted):
            cell = entity.counter_entry
            if cell.data.packet_count or cell.data.byte_count:
                add_counts(counts, labels[cell.counter_id], {cell.index.index: _count(cell.data)})
        return counts

    def direct_counters(self) -> dict[str, dict[str, Count]]:
        pipeline = self.pipeline
        labels = {
            pipeline.tables.named(t).preamble.id: n for t, n in pipeline.program.direct_counters.items()
        }
        counts: dict[str, dict[str, Count]] = {}
        for entity in self._read({"table_entry": {"table_id": n, "counter_data": {}}} for n in labels):
            entry = entity.table_entry
            if any(count := _count(entry.counter_data)):
                counts.setdefault(labels[entry.table_id], {})[pipeline.decode_key(entry).key_text] = count
        return counts

    def packet_out(self, payload: bytes, metadata: Mapping[str, int]) -> None:
        packet = {"payload": payload, "metadata": self.pipeline.packet_out.encode(metadata)}
        self._session.send(p4runtime_pb2.StreamMessageRequest(packet=packet))

    def lend(self) -> int:
        """An election id with which another client can write, until `reclaim`."""
        self._election_id += 1
        return self._election_id

    def reclaim(self) -> None:
        """Become the primary again. A switch does not fall back to a lower election id by itself."""
        self.close()
        self._election_id += 1
        self._session = Session(self.address, self.device_id, self._election_id, TIMEOUT_S, self._on_message)

    def _ask_for_digests(self) -> None:
        request = self._write_request()
        for number in self.pipeline.digests.names:
            request.updates.add(
                type="INSERT", entity={"digest_entry": {"digest_id": number, "config": DIGEST_CONFIG}}
            )
        if request.updates:
            with self._calling("turn its digests on"):
                self._session.write(request, timeout=TIMEOUT_S)

    def _on_message(self, message: Message) -> None:
        for event in self._events_in(message):
            if self._on_event:
                self._on_event(event)

    def _events_in(self, message: Message) -> Iterator[Event]:
        pipeline, packet, digest = self.pipeline, message.packet, message.digest
        match message.WhichOneof("update"):
            case "packet":
                yield PacketIn(
                    0.0, self.name, pipeline.packet_in.decode(packet.metadata), packet.payload.hex()
                )
            case "digest" if name := pipeline.digests.names.get(digest.digest_id):
                ack = {"digest_id": digest.digest_id, "list_id": digest.list_id}
                self._session.send(p4runtime_pb2.StreamMessageRequest(digest_ack=ack))
                for data in digest.data:
                    yield DigestSent(
                        0.0, self.name, name, pipeline.digests.named(name, list(numbers_in(data)))
                    )
            case "idle_timeout_notification":
                for entry in map(pipeline.decode_key, message.idle_timeout_notification.table_entry):
                    if _key(entry) not in self._told_idle:  # a switch says so again and again
                        self._told_idle.add(_key(entry))
                        yield EntryIdle.of(0.0, self.name, entry)
            case "error":
                yield Warned(
                    0.0, f"{self.name} refused a message from its controller: {message.error.message}"
                )

    def _send(self, kind: WriteKind, items: Sequence[Writable]) -> list[Entry]:
        """Returns the entries as a read would give them."""
        pipeline, sent = self.pipeline, []
        updates: list[_Update] = []
        indirect: dict[Hashable, tuple[_Update, list[Message]]] = {}  # each with its actions
        for place, item in enumerate(items):
            if isinstance(item, Replication):
                updates.append(_Update(kind, _replication_entity(item), item))
                continue
            if kind != "DELETE" and pipeline.tables.named(item.table).preamble.id not in pipeline.profiles:
                encoded = pipeline.to_bytes(item)
                sent.append(pipeline.from_shared(SharedEntry(encoded)))
                updates.append(_Update(kind, as_field(TABLE_ENTRY, encoded), item))
                continue
            update = _Update(kind, p4runtime_pb2.Entity(), item)
            entry = update.entity.table_entry
            (pipeline.encode_key if kind == "DELETE" else pipeline.encode)(item, entry)
            sent.append(pipeline.decode_key(entry) if kind == "DELETE" else pipeline.decode(entry))
            if (profile := pipeline.profiles.get(entry.table_id)) is None:
                updates.append(update)
            else:
                action = p4runtime_pb2.Action.FromString(entry.action.action.SerializeToString())
                key = _key(sent[-1]) if profile.with_selector else place
                indirect.setdefault(key, (update, []))[1].append(action)
        members = []
        for update, actions in indirect.values():
            if kind != "DELETE":
                entry = update.entity.table_entry
                new = self._profiles.point(entry, pipeline.profiles[entry.table_id], actions)
                members += [_Update("INSERT", entity, update.item) for entity in new]
            updates.append(update)
        # A switch may take one request's updates in any order.
        self._apply([update for update in members if update.entity.HasField("action_profile_member")])
        self._apply([update for update in members if update.entity.HasField("action_profile_group")])
        self._apply(updates)
        if self._told_idle:
            self._told_idle -= {_key(entry) for entry in sent}
        return sent

    def _delete_unused_members(self) -> None:
        for entity in self._profiles.release(self._table_entries()) if self.pipeline.profiles else ():
            request = self._write_request()
            request.updates.add(type="DELETE", entity=entity)
            with suppress(grpc.RpcError):  # the switch may have refused it in the first place
                self._session.write(request, timeout=TIMEOUT_S)

    def _write_request(self) -> Message:
        return p4runtime_pb2.WriteRequest(device_id=self.device_id, election_id={"low": self._election_id})

    def _apply(self, updates: Sequence[_Update]) -> None:
        for start in range(0, len(updates), BATCH_ENTRIES):
            batch = updates[start : start + BATCH_ENTRIES]
            request = self._write_request().SerializeToString() + b"".join(map(_as_field, batch))
            with self._calling("write its tables"):
                try:
                    self._session.write(request, timeout=TIMEOUT_S)
                except grpc.RpcError as error:
                    if refusals := _refusals(error, [update.item for update in batch]):
                        raise WriteError(self.name, refusals) from None
                    raise

    def _read(self, entities: Iterable[Mapping[str, object]]) -> list[Message]:
        request = p4runtime_pb2.ReadRequest(device_id=self.device_id, entities=list(entities))
        if not request.entities:
            return []
        with self._calling("answer a read"):
            replies = self._session.read(request, timeout=TIMEOUT_S)
            return [read_entity(entity) for reply in replies for entity in take_field(reply, ENTITIES)[0]]

    @contextmanager
    def _calling(self, purpose: str) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            raise MrclabError(
                f"{self.name} could not {purpose}: {error.code().name} {error.details()}"
            ) from None


def _as_field(update: _Update) -> bytes:
    entity = update.entity if isinstance(update.entity, bytes) else update.entity.SerializeToString()
    return as_field(UPDATES, _UPDATE_TYPES[update.kind] + as_field(ENTITY, entity))


def _refusals(error: grpc.RpcError, batch: Sequence[Writable]) -> list[Refusal]:
    """The error's details give the outcome of every update in the batch, in order."""
    details = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
    refusals = []
    for entry, detail in zip(batch, status_pb2.Status.FromString(details).details, strict=False):
        outcome = p4runtime_pb2.Error.FromString(detail.value)
        if outcome.canonical_code != code_pb2.OK:
            refusals.append(Refusal(entry, code_pb2.Code.Name(outcome.canonical_code), outcome.message))
    return refusals


def _replication_entity(item: Replication) -> Message:
    replicas = [{"egress_port": port, "instance": instance} for port, instance in item.replicas]
    if isinstance(item, CloneSession):
        entry = {"clone_session_entry": {"session_id": item.id, "replicas": replicas}}
    else:
        entry = {"multicast_group_entry": {"multicast_group_id": item.id, "replicas": replicas}}
    return p4runtime_pb2.Entity(packet_replication_engine_entry=entry)


def _title(item: Writable) -> str:
    return f"{item.table} {item.key_text}" if isinstance(item, Entry) else f"{item.noun} {item.id}"


def _count(data: Message) -> Count:
    return Count(data.packet_count, data.byte_count)


def _key(entry: Entry) -> Hashable:
    return entry.table, frozenset(entry.match.items()), entry.priority


def _by_key(entries: Iterable[Entry]) -> dict[Hashable, list[Entry]]:
    found: dict[Hashable, list[Entry]] = {}
    for entry in entries:
        found.setdefault(_key(entry), []).append(entry)
    return found
