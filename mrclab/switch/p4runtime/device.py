"""One switch as its controllers see it: who is primary, which pipeline it runs, and what they ask of it.

Everything here runs in the server's thread.
"""

from asyncio import Queue
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from grpc import StatusCode

from mrclab.bindings import Message
from mrclab.bindings import p4runtime_pb2 as p4rt
from mrclab.errors import InputError
from mrclab.switch.p4runtime.config import Config, canonical, load_config, number
from mrclab.switch.p4runtime.entities import Entities
from mrclab.switch.p4runtime.status import StatusError, as_status, batch_error, invalid, unimplemented
from mrclab.switch.replication import Output
from mrclab.switch.switch import Switch

MAX_SESSIONS = 16
ENTITIES_PER_RESPONSE = 4096  # well under the 4 MiB that a client accepts by default
MAX_WAITING_PACKETS = 1024  # for a controller that has stopped reading


def _election_id(message: Message) -> int:
    return int(message.election_id.high << 64 | message.election_id.low)


@dataclass(eq=False)
class Session:
    """A controller's stream. What is put in its outbox is sent; an error ends it, and None ends it well."""

    election_id: int = 0
    outbox: Queue[Message | StatusError | None] = field(default_factory=Queue)


class Device:
    def __init__(self, device_id: int) -> None:
        self.device_id = device_id
        self.is_running = True
        self.switch: Switch | None = None
        self.on_packet_out: Callable[[bytes], None] | None = None  # set if there is a CPU port
        self._sessions: list[Session] = []  # the primary first
        self._entities: Entities | None = None
        self._cookie: int | None = None

    def process(self, frame: bytes, port: int, now: int) -> Sequence[Output]:
        return self.switch.process(frame, port, now) if self.switch else ()

    def stop(self) -> None:
        """Loses everything, as in a power cut."""
        self.is_running = False
        self.switch = self._entities = self._cookie = None
        for session in self._sessions:
            session.outbox.put_nowait(StatusError(StatusCode.UNAVAILABLE, "The switch has stopped."))
        self._sessions = []

    def start(self) -> None:
        self.is_running = True

    def arbitrate(self, session: Session, request: Message) -> None:
        election_id = _election_id(request)
        others = [other for other in self._sessions if other is not session]
        if len(others) >= MAX_SESSIONS:
            raise StatusError(StatusCode.RESOURCE_EXHAUSTED, f"{MAX_SESSIONS} controllers are connected.")
        if any(other.election_id == election_id for other in others):
            raise invalid(f"Another controller has the election id {election_id}.")
        primary = self._sessions[:1]
        session.election_id = election_id
        self._sessions = sorted([*others, session], key=lambda each: -each.election_id)
        self._announce([session] if self._sessions[:1] == primary else self._sessions)

    def leave(self, session: Session) -> None:
        was_primary = self._sessions[:1] == [session]
        self._sessions = [other for other in self._sessions if other is not session]
        if was_primary:
            self._announce(self._sessions)

    def _announce(self, sessions: list[Session]) -> None:
        for session in sessions:
            primary = self._sessions[0]
            response = p4rt.StreamMessageResponse()
            update = response.arbitration
            update.device_id = self.device_id
            update.election_id.high, update.election_id.low = divmod(primary.election_id, 2**64)
            update.status.code = (StatusCode.OK if session is primary else StatusCode.ALREADY_EXISTS).value[0]
            update.status.message = "You are the primary." if session is primary else "You are a backup."
            session.outbox.put_nowait(response)

    def _check_primary(self, request: Message) -> None:
        # Like BMv2, a switch with no controller obeys anyone who claims no election id.
        if self._sessions:
            is_allowed = _election_id(request) == self._sessions[0].election_id
        else:
            is_allowed = not request.HasField("election_id")
        if not is_allowed:
            raise StatusError(
                StatusCode.PERMISSION_DENIED, "Only the primary controller can change the switch."
            )

    def _configured(self) -> Entities:
        if self._entities is None:
            raise StatusError(StatusCode.FAILED_PRECONDITION, "The switch has no pipeline yet.")
        return self._entities

    def set_config(self, request: Message) -> None:
        self._check_primary(request)
        if request.action in (request.VERIFY_AND_SAVE, request.COMMIT, request.RECONCILE_AND_COMMIT):
            raise unimplemented(f"{request.Action.Name(request.action)}; use VERIFY_AND_COMMIT")
        if request.action not in (request.VERIFY, request.VERIFY_AND_COMMIT):
            raise invalid("The request does not say what to do with the pipeline.")
        given = request.config
        config = load_config(given.p4info.SerializeToString(), given.p4_device_config)
        if request.action == request.VERIFY_AND_COMMIT:
            self.switch = Switch(config.pipeline, seed=self.device_id)
            self._entities = Entities(config, self.switch)
            self._cookie = given.cookie.cookie if given.HasField("cookie") else None

    def get_config(self, request: Message) -> Message:
        config, wanted = self._configured().config, request.response_type
        if wanted not in request.ResponseType.values():
            raise invalid("The response type is not one that P4Runtime defines.")
        response = p4rt.GetForwardingPipelineConfigResponse(config={})
        if wanted in (request.ALL, request.P4INFO_AND_COOKIE):
            response.config.p4info.CopyFrom(config.p4info)
        if wanted in (request.ALL, request.DEVICE_CONFIG_AND_COOKIE):
            response.config.p4_device_config = config.device_config
        if self._cookie is not None:
            response.config.cookie.cookie = self._cookie
        return response

    def write(self, request: Message) -> None:
        self._check_primary(request)
        entities = self._configured()
        if request.atomicity != request.CONTINUE_ON_ERROR:
            raise unimplemented("atomic writes")
        outcomes: list[StatusError | None] = []
        for update in request.updates:
            try:
                entities.write(update)
            except (InputError, StatusError) as error:
                outcomes.append(as_status(error))
            else:
                outcomes.append(None)
        if any(outcomes):
            raise batch_error(outcomes)

    def read(self, request: Message) -> list[Message]:
        entities = self._configured()
        responses = [p4rt.ReadResponse()]

        def add() -> Message:
            if len(responses[-1].entities) == ENTITIES_PER_RESPONSE:
                responses.append(p4rt.ReadResponse())
            return responses[-1].entities.add()

        for entity in request.entities:
            entities.read(entity, add)
        return responses

    def packet_out(self, session: Session, packet: Message) -> None:
        """Puts the packet_out header in front, and hands the frame to the CPU port."""
        if self._sessions[:1] != [session] or not self._entities or not self.on_packet_out:
            return
        widths, size = _packet_header(self._entities.config, "packet_out")
        given = {item.metadata_id: item.value for item in packet.metadata}
        if unknown := given.keys() - widths.keys():
            raise invalid(f"The packet_out header has no field with id {min(unknown)}.")
        header = 0
        for field_id, width in widths.items():
            header = header << width | number(given.get(field_id, b"\0"), width, f"metadata {field_id}")
        self.on_packet_out((header << 8 * size - sum(widths.values())).to_bytes(size) + packet.payload)

    def packet_in(self, frame: bytes) -> None:
        """Sends the primary a frame that left by the CPU port, with its packet_in header taken apart."""
        if (
            not self._sessions
            or not self._entities
            or self._sessions[0].outbox.qsize() >= MAX_WAITING_PACKETS
        ):
            return
        widths, size = _packet_header(self._entities.config, "packet_in")
        if len(frame) < size:
            return
        header, shift, metadata = int.from_bytes(frame[:size]), 8 * size, []
        for field_id, width in widths.items():
            shift -= width
            value = canonical(header >> shift & (1 << width) - 1)
            metadata.append(p4rt.PacketMetadata(metadata_id=field_id, value=value))
        packet = p4rt.PacketIn(payload=frame[size:], metadata=metadata)
        self._sessions[0].outbox.put_nowait(p4rt.StreamMessageResponse(packet=packet))


def _packet_header(config: Config, name: str) -> tuple[dict[int, int], int]:
    widths = config.packet_headers.get(name, {})
    return widths, (sum(widths.values()) + 7) // 8
