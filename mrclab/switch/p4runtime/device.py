"""One switch as its controllers see it: which pipeline it runs, and what they ask of it.

Everything here runs in the server's thread.
"""

from collections.abc import Callable, Sequence
from time import monotonic_ns
from typing import NamedTuple

from grpc import StatusCode

from mrclab.bindings import Message
from mrclab.bindings import p4runtime_pb2 as p4rt
from mrclab.errors import InputError
from mrclab.switch.p4runtime.arbitration import Controllers
from mrclab.switch.p4runtime.config import Add, Config, Update, load_config
from mrclab.switch.p4runtime.data import canonical, number
from mrclab.switch.p4runtime.entities import Entities
from mrclab.switch.p4runtime.status import StatusError, as_status, batch_error, invalid, unimplemented
from mrclab.switch.replication import Output
from mrclab.switch.switch import Switch


class _Loaded(NamedTuple):
    entities: Entities
    cookie: int | None


class Device:
    def __init__(self, device_id: int) -> None:
        self.device_id = device_id
        self.is_running = True
        self.switch: Switch | None = None
        self.on_packet_out: Callable[[bytes], None] | None = None  # set if there is a CPU port
        self.on_commit: Callable[[Switch | None], None] = lambda switch: None
        self.controllers = Controllers(device_id)
        self._booted_ns = monotonic_ns()
        self._running: _Loaded | None = None
        self._saved: _Loaded | None = None  # until it is committed, reads and writes go to this one

    def ticks(self) -> int:
        """Microseconds since it booted. Idle timeouts take a packet's `now` to be on this clock."""
        return (monotonic_ns() - self._booted_ns) // 1000

    def process(self, frame: bytes, port: int, now: int) -> Sequence[Output]:
        return self.switch.process(frame, port, now) if self.switch else ()

    def stop(self) -> None:
        """Loses everything, as in a power cut."""
        self.is_running = False
        self._save(None)
        self._commit()
        self.controllers.end_all(StatusError(StatusCode.UNAVAILABLE, "The switch has stopped."))

    def start(self) -> None:
        self.is_running = True
        self._booted_ns = monotonic_ns()

    def _configured(self) -> Entities:
        if (loaded := self._saved or self._running) is None:
            raise StatusError(StatusCode.FAILED_PRECONDITION, "No forwarding pipeline config is set yet.")
        return loaded.entities

    def set_config(self, request: Message, given: bytes | None) -> None:
        """The request's config is given apart from it."""
        self.controllers.check_primary(request)
        if request.action == request.COMMIT:
            if given is not None:
                raise invalid("COMMIT takes no config: it starts the one that VERIFY_AND_SAVE saved.")
            if not self._saved:
                raise StatusError(StatusCode.NOT_FOUND, "No config is saved. Send VERIFY_AND_SAVE first.")
            self._commit()
            return
        if request.action == request.RECONCILE_AND_COMMIT:
            raise unimplemented("RECONCILE_AND_COMMIT; use VERIFY_AND_SAVE, write the entries, then COMMIT")
        if request.action not in (request.VERIFY, request.VERIFY_AND_SAVE, request.VERIFY_AND_COMMIT):
            raise invalid("The request does not say what to do with the pipeline.")
        if given is None:
            raise invalid("The request has no config.")
        config, cookie = load_config(given)
        if request.action != request.VERIFY:
            switch = Switch(config.pipeline, seed=self.device_id)
            entities = Entities(config, switch, self.ticks, self.controllers.send)
            self._save(_Loaded(entities, cookie))
        if request.action == request.VERIFY_AND_COMMIT:
            self._commit()

    def _save(self, loaded: _Loaded | None) -> None:
        if self._saved:
            self._saved.entities.close()
        self._saved = loaded

    def _commit(self) -> None:
        if self._running:
            self._running.entities.close()
        self._running, self._saved = self._saved, None
        self.switch = self._running.entities.switch if self._running else None
        self.on_commit(self.switch)

    def get_config(self, request: Message) -> Message:
        wanted = request.response_type
        if wanted not in request.ResponseType.values():
            raise invalid("The response type is not one that P4Runtime defines.")
        if (loaded := self._saved or self._running) is None:
            return p4rt.GetForwardingPipelineConfigResponse()
        config, response = loaded.entities.config, p4rt.GetForwardingPipelineConfigResponse(config={})
        if wanted in (request.ALL, request.P4INFO_AND_COOKIE):
            response.config.p4info.CopyFrom(config.p4info)
        if wanted in (request.ALL, request.DEVICE_CONFIG_AND_COOKIE):
            response.config.p4_device_config = config.device_config
        if loaded.cookie is not None:
            response.config.cookie.cookie = loaded.cookie
        return response

    def write(self, request: Message, updates: Sequence[Update]) -> None:
        self.controllers.check_primary(request)
        entities = self._configured()
        if request.atomicity != request.CONTINUE_ON_ERROR:
            raise unimplemented("atomic writes")
        outcomes: list[StatusError | None] = []
        for update in updates:
            try:
                entities.write(update)
            except (InputError, StatusError) as error:
                outcomes.append(as_status(error))
            else:
                outcomes.append(None)
        if any(outcomes):
            raise batch_error(outcomes)

    def read(self, request: Message) -> list[bytes]:
        entities, add = self._configured(), Add()
        for entity in request.entities:
            entities.read(entity, add)
        return add.responses()

    def acknowledge_digest(self, ack: Message) -> None:
        if self._running:
            self._running.entities.acknowledge_digest(ack)

    def packet_out(self, packet: Message) -> None:
        """Puts the packet_out header in front, and hands the frame to the CPU port."""
        if not self._running or not self.on_packet_out:
            lacking = "CPU port" if self._running else "pipeline"
            raise StatusError(
                StatusCode.FAILED_PRECONDITION, f"The switch has no {lacking} to take the packet."
            )
        widths, size = _packet_header(self._running.entities.config, "packet_out")
        given = {item.metadata_id: item.value for item in packet.metadata}
        if unknown := given.keys() - widths.keys():
            raise invalid(f"The packet_out header has no field with id {min(unknown)}.")
        header = 0
        for field_id, width in widths.items():
            header = header << width | number(given.get(field_id, b"\0"), width, f"metadata {field_id}")
        self.on_packet_out((header << 8 * size - sum(widths.values())).to_bytes(size) + packet.payload)

    def packet_in(self, frame: bytes) -> None:
        """Sends the primary a frame that left by the CPU port, with its packet_in header taken apart."""
        if not self._running:
            return
        widths, size = _packet_header(self._running.entities.config, "packet_in")
        if len(frame) < size:
            return
        header, shift, metadata = int.from_bytes(frame[:size]), 8 * size, []
        for field_id, width in widths.items():
            shift -= width
            value = canonical(header >> shift & (1 << width) - 1)
            metadata.append(p4rt.PacketMetadata(metadata_id=field_id, value=value))
        packet = p4rt.PacketIn(payload=frame[size:], metadata=metadata)
        self.controllers.send(p4rt.StreamMessageResponse(packet=packet))


def _packet_header(config: Config, name: str) -> tuple[dict[int, int], int]:
    widths = config.packet_headers.get(name, {})
    return widths, (sum(widths.values()) + 7) // 8
