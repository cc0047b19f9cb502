"""Reads and writes of multicast groups and clone sessions."""

from collections.abc import Sequence

from grpc import StatusCode

from mrclab.bindings import Message
from mrclab.switch.p4runtime.config import DELETE, Add, Update, check_existence
from mrclab.switch.p4runtime.status import StatusError, invalid, unimplemented
from mrclab.switch.replication import Replica
from mrclab.switch.switch import Switch

# BMv2 keeps the upper half of the group ids for the clone sessions.
MAX_GROUP_ID = 2**15 - 1


class Replicas:
    def __init__(self, switch: Switch) -> None:
        self._state = switch.state

    def _groups(self, entry: Message) -> tuple[str, str, dict[int, Sequence[Replica]]]:
        """The kind of an entry, the name of its id, and the switch's entries of that kind."""
        kind = entry.WhichOneof("type")
        if kind == "multicast_group_entry":
            return kind, "multicast_group_id", self._state.multicast_groups
        if kind == "clone_session_entry":
            return kind, "session_id", self._state.clone_sessions
        raise invalid("The entry is neither a multicast group nor a clone session.")

    def write(self, update: Update) -> None:
        kind, id_name, groups = self._groups(update.entity)
        entry = getattr(update.entity, kind)
        group_id = getattr(entry, id_name)
        if not 0 < group_id <= MAX_GROUP_ID:
            code = StatusCode.OUT_OF_RANGE if group_id and "group" in kind else StatusCode.INVALID_ARGUMENT
            raise StatusError(code, f"A {id_name} runs from 1 to {MAX_GROUP_ID}.")
        check_existence(update, group_id in groups, f"The {id_name} {group_id}")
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

    def read(self, wanted: Message, add: Add) -> None:
        kind, id_name, groups = self._groups(wanted)
        wanted_id = getattr(getattr(wanted, kind), id_name)
        if wanted_id and wanted_id not in groups:
            raise StatusError(StatusCode.NOT_FOUND, f"The {id_name} {wanted_id} is not in use.")
        for group_id in [wanted_id] if wanted_id else groups:
            entry = getattr(add().packet_replication_engine_entry, kind)
            setattr(entry, id_name, group_id)
            for replica in groups[group_id]:
                entry.replicas.add(egress_port=replica.port, instance=replica.instance)
