"""Which controller is the primary of each role, on one device."""

from asyncio import Queue
from dataclasses import dataclass, field

from grpc import StatusCode

from mrclab.bindings import Message
from mrclab.bindings import p4runtime_pb2 as p4rt
from mrclab.switch.p4runtime.status import StatusError, invalid

MAX_SESSIONS = 16
MAX_WAITING_MESSAGES = 1024  # for a controller that has stopped reading

Role = tuple[str, int]  # its name, and the number that older clients give instead
DEFAULT_ROLE = ("", 0)


def _election_id(message: Message) -> int | None:
    if not message.HasField("election_id"):
        return None
    return int(message.election_id.high << 64 | message.election_id.low)


@dataclass(eq=False)
class Session:
    """A controller's stream. What is put in its outbox is sent; an error ends it, and None ends it well."""

    election_id: int | None = None  # without one, it is never the primary
    role: Role = DEFAULT_ROLE
    outbox: Queue[Message | StatusError | None] = field(default_factory=Queue)

    def offer(self, response: Message) -> None:
        """For a message that may be lost."""
        if self.outbox.qsize() < MAX_WAITING_MESSAGES:
            self.outbox.put_nowait(response)


class Controllers:
    def __init__(self, device_id: int) -> None:
        self._device_id = device_id
        self._sessions: list[Session] = []
        self._primaries: dict[Role, Session] = {}

    def arbitrate(self, session: Session, request: Message) -> None:
        election_id, role = _election_id(request), (request.role.name, request.role.id)
        is_new = session not in self._sessions
        if not is_new and role != session.role:
            raise StatusError(StatusCode.FAILED_PRECONDITION, "A stream keeps its role. Open another.")
        if request.role.config.value:
            raise invalid("Every role has the whole pipeline, so its config must be empty.")
        if is_new and len(self._sessions) >= MAX_SESSIONS:
            raise StatusError(StatusCode.RESOURCE_EXHAUSTED, f"{MAX_SESSIONS} controllers are connected.")
        rivals = [other.election_id for other in self._in_role(role) if other is not session]
        if election_id is not None and election_id in rivals:
            # Clients know this error by BMv2's words, and try a lower id.
            raise invalid(f"Election id already exists: another controller has {election_id}.")
        session.election_id, session.role = election_id, role
        if is_new:
            self._sessions.append(session)
        self._announce(self._in_role(role) if self._elect(role) else [session])

    def leave(self, session: Session) -> None:
        self._sessions = [other for other in self._sessions if other is not session]
        if self._elect(session.role):
            self._announce(self._in_role(session.role))

    def end_all(self, error: StatusError) -> None:
        for session in self._sessions:
            session.outbox.put_nowait(error)
        self._sessions, self._primaries = [], {}

    def is_primary(self, session: Session) -> bool:
        return self._primaries.get(session.role) is session

    def check_primary(self, request: Message) -> None:
        role, election_id = (request.role, request.role_id), _election_id(request)
        if role != DEFAULT_ROLE and not self._in_role(role):
            raise StatusError(StatusCode.NOT_FOUND, f"No controller has the role '{role[0] or role[1]}'.")
        # Like BMv2, a switch with no controller obeys anyone who claims no election id.
        if not self._sessions and election_id is None:
            return
        if role not in self._primaries or self._primaries[role].election_id != election_id:
            raise StatusError(
                StatusCode.PERMISSION_DENIED, "Only the primary controller can change the switch."
            )

    def send(self, response: Message) -> None:
        """To the primary of every role."""
        for session in self._primaries.values():
            session.offer(response)

    def _in_role(self, role: Role) -> list[Session]:
        return [session for session in self._sessions if session.role == role]

    def _elect(self, role: Role) -> bool:
        """Whether the primary has changed. As in BMv2, the best backup takes over from one that leaves."""
        former = self._primaries.pop(role, None)
        if candidates := [session for session in self._in_role(role) if session.election_id is not None]:
            self._primaries[role] = max(candidates, key=lambda session: session.election_id or 0)
        return self._primaries.get(role) is not former

    def _announce(self, sessions: list[Session]) -> None:
        for session in sessions:
            response = p4rt.StreamMessageResponse()
            update = response.arbitration
            update.device_id = self._device_id
            if session.role != DEFAULT_ROLE:
                update.role.name, update.role.id = session.role
            code, text = StatusCode.NOT_FOUND, "There is no primary."
            if primary := self._primaries.get(session.role):
                update.election_id.high, update.election_id.low = divmod(primary.election_id or 0, 2**64)
                code, text = StatusCode.ALREADY_EXISTS, "You are a backup."
            if session is primary:
                code, text = StatusCode.OK, "You are the primary."
            update.status.code, update.status.message = code.value[0], text
            session.outbox.put_nowait(response)
