"""Writing to a switch that is in this process, as a controller would over P4Runtime."""

from collections.abc import Hashable, Iterable
from math import ceil

from mrclab.errors import InputError
from mrclab.fabric.program import CloneSession, Entry, Replication, Writable, WriteKind
from mrclab.switch import Switch
from mrclab.switch.entries import to_key, to_row
from mrclab.switch.replication import Replica


def key_of(switch: Switch, entry: Entry) -> Hashable:
    spec = switch.table(entry.table).spec
    return spec.number, to_key(spec, entry.match, entry.priority)


def has_selector(switch: Switch, entry: Entry) -> bool:
    profile = switch.table(entry.table).spec.profile
    return bool(profile and profile.has_selector)


def updates(switch: Switch, items: Iterable[Writable]) -> list[list[Entry] | Replication]:
    """Entries with one key, in a table with a selector, are the members of one group."""
    found: dict[Hashable, list[Entry]] = {}
    result: list[list[Entry] | Replication] = []
    for item in items:
        if not isinstance(item, Entry):
            result.append(item)
        elif not (switch.pipeline.schema.profiles and has_selector(switch, item)):
            result.append([item])
        elif (key := key_of(switch, item)) in found:
            found[key].append(item)
        else:
            result.append(found.setdefault(key, [item]))
    return result


def write(switch: Switch, kind: WriteKind, update: list[Entry] | Replication, now_ticks: int = 0) -> None:
    if isinstance(update, Replication):
        _write_replication(switch, kind, update)
        return
    entry = update[0]
    if kind == "DELETE":
        switch.delete(entry)
        return
    spec = switch.table(entry.table).spec
    if entry.idle_timeout_s and not spec.has_timeouts:
        raise InputError(f"{spec.name} has no idle timeouts. Give it `support_timeout = true`.")
    if spec.profile and spec.profile.has_selector:
        if kind == "MODIFY":
            for member in update:  # so that a mistake leaves the old group in place
                to_row(spec, member.action, member.params)
            switch.delete(entry)
        switch.insert_group(update)
    else:
        (switch.insert if kind == "INSERT" else switch.modify)(entry)
    if spec.has_timeouts:
        switch.set_idle_timeout(entry, ceil(entry.idle_timeout_s * switch.ticks_per_s), now_ticks)


def _write_replication(switch: Switch, kind: WriteKind, item: Replication) -> None:
    held = switch.clone_sessions if isinstance(item, CloneSession) else switch.multicast_groups
    if (item.id in held) == (kind == "INSERT"):
        raise InputError(
            f"the {item.noun} {item.id} {'exists already' if item.id in held else 'does not exist'}."
        )
    if kind == "DELETE":
        del held[item.id]
    else:
        held[item.id] = [Replica(*replica) for replica in item.replicas]
