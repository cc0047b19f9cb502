"""What the controller asks of one switch, over P4Runtime."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import grpc
from google.rpc import code_pb2, status_pb2

from mrclab.bindings import Message, p4runtime_pb2
from mrclab.controller.p4info import Pipeline
from mrclab.controller.session import Session
from mrclab.errors import MrclabError
from mrclab.fabric.program import Count, Entry, WriteKind

BATCH_ENTRIES = 500
TIMEOUT_S = 60
PER_PORT_COUNTER_SIZE = 512


class Refusal(NamedTuple):
    entry: Entry
    code: str  # gRPC's name for it, such as ALREADY_EXISTS
    message: str


class WriteError(MrclabError):
    """A switch refused some entries. It took the others in their batch."""

    def __init__(self, switch: str, refusals: list[Refusal]) -> None:
        super().__init__(switch, refusals)
        self.switch = switch
        self.refusals = refusals

    def __str__(self) -> str:
        lines = [f"  {refusal.entry}: {refusal.code} {refusal.message}" for refusal in self.refusals[:5]]
        return "\n".join([f"{self.switch} refused {len(self.refusals)} of its entries:", *lines])


class SwitchClient:
    def __init__(
        self, name: str, address: str, device_id: int, pipeline: Pipeline, election_id: int = 1
    ) -> None:
        self.name = name
        self.address = address
        self.device_id = device_id
        self.pipeline = pipeline
        self._election_id = election_id
        self._session = Session(address, device_id, election_id, TIMEOUT_S)
        self._known: dict[Hashable, Entry] = {}
        self._writes = 0

    def close(self) -> None:
        self._session.close()

    def boot(self, entries: Sequence[Entry]) -> None:
        """Load the program, install the entries, and check that the switch holds them."""
        request = p4runtime_pb2.SetForwardingPipelineConfigRequest(
            device_id=self.device_id,
            election_id={"low": self._election_id},
            action="VERIFY_AND_COMMIT",
            config=self.pipeline.config,
        )
        with self._calling("load the P4 program"):
            self._session.set_config(request, timeout=TIMEOUT_S)
        sent = self._send("INSERT", entries)
        self._known = _by_key(self.tables())
        for key, entry in _by_key(sent).items():
            if (held := self._known.get(key)) != entry:
                raise MrclabError(f"{self.name} was given {entry}, but holds {held or 'no such entry'}.")

    def write(self, kind: WriteKind, entries: Sequence[Entry], counted: bool = True) -> None:
        self.writes_after_boot()
        self._send(kind, entries)
        self._writes += len(entries) if counted else 0
        self._known = _by_key(self.tables())

    def writes_after_boot(self) -> int:
        """Ours, and anyone else's: an entry that has changed since the last look counts as one."""
        before, self._known = self._known, _by_key(self.tables())
        self._writes += sum(before.get(key) != self._known.get(key) for key in {*before, *self._known})
        return self._writes

    def tables(self) -> list[Entry]:
        request = p4runtime_pb2.ReadRequest(device_id=self.device_id)
        request.entities.add().table_entry.SetInParent()
        return [self.pipeline.decode(entity.table_entry) for entity in self._read(request)]

    def counters(self, ports: Iterable[int]) -> dict[str, dict[int, Count]]:
        """Those that are not zero. An array too short to be indexed by port is read whole."""
        request = p4runtime_pb2.ReadRequest(device_id=self.device_id)
        names = {}
        ports = list(ports)
        for counter in self.pipeline.counters:
            number = counter.preamble.id
            names[number] = counter.preamble.name.rpartition(".")[2]
            for index in ports if counter.size >= PER_PORT_COUNTER_SIZE else range(counter.size):
                request.entities.add(counter_entry={"counter_id": number, "index": {"index": index}})
        counts: dict[str, dict[int, Count]] = {}
        for entity in self._read(request):
            cell = entity.counter_entry
            if any(count := Count(cell.data.packet_count, cell.data.byte_count)):
                counts.setdefault(names[cell.counter_id], {})[cell.index.index] = count
        return counts

    def lend(self) -> int:
        """An election id with which another client can write, until `reclaim`."""
        self._election_id += 1
        return self._election_id

    def reclaim(self) -> None:
        """Become the primary again. A switch does not fall back to a lower election id by itself."""
        self.close()
        self._election_id += 1
        self._session = Session(self.address, self.device_id, self._election_id, TIMEOUT_S)

    def _send(self, kind: str, entries: Sequence[Entry]) -> list[Entry]:
        """Returns the entries as a read would give them."""
        sent = []
        for start in range(0, len(entries), BATCH_ENTRIES):
            batch = entries[start : start + BATCH_ENTRIES]
            request = p4runtime_pb2.WriteRequest(
                device_id=self.device_id, election_id={"low": self._election_id}
            )
            for entry in batch:
                message = request.updates.add(type=kind).entity.table_entry
                self.pipeline.encode(entry, message)
                sent.append(self.pipeline.decode(message))
            with self._calling("write its tables"):
                try:
                    self._session.write(request, timeout=TIMEOUT_S)
                except grpc.RpcError as error:
                    if refusals := _refusals(error, batch):
                        raise WriteError(self.name, refusals) from None
                    raise
        return sent

    def _read(self, request: Message) -> list[Message]:
        with self._calling("answer a read"):
            replies = self._session.read(request, timeout=TIMEOUT_S)
            return [entity for reply in replies for entity in reply.entities]

    @contextmanager
    def _calling(self, purpose: str) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            raise MrclabError(
                f"{self.name} could not {purpose}: {error.code().name} {error.details()}"
            ) from None


def _refusals(error: grpc.RpcError, batch: Sequence[Entry]) -> list[Refusal]:
    """The error's details give the outcome of every update in the batch, in order."""
    details = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
    refusals = []
    for entry, detail in zip(batch, status_pb2.Status.FromString(details).details, strict=False):
        outcome = p4runtime_pb2.Error.FromString(detail.value)
        if outcome.canonical_code != code_pb2.OK:
            refusals.append(Refusal(entry, code_pb2.Code.Name(outcome.canonical_code), outcome.message))
    return refusals


def _by_key(entries: Iterable[Entry]) -> dict[Hashable, Entry]:
    return {(entry.table, frozenset(entry.match.items()), entry.priority): entry for entry in entries}
