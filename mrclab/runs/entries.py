"""A user's P4 and table entries, tried on a spare switch so that a mistake shows before anything boots."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

from mrclab.controller.entries import Controller
from mrclab.engines.writes import has_selector, write
from mrclab.errors import InputError
from mrclab.fabric.dscp import DEFAULT_DSCPS
from mrclab.fabric.graph import Fabric
from mrclab.fabric.program import (
    CPU_PORT,
    CloneSession,
    Entry,
    Match,
    MulticastGroup,
    Prefix,
    Program,
    Range,
    Replication,
    Ternary,
    Writable,
)
from mrclab.inputs.plugins import describe_failure, is_plugin, load_object, plugin_path
from mrclab.switch import Switch, load_pipeline
from mrclab.switch.tables import DuplicateEntryError

EntriesFunction = Callable[[Controller, str], Iterable[Writable]]

REPORTED_COUNTERS = ("forwarded", "marked", "trimmed")  # without one, a result would claim it was zero
_EXAMPLE = 'Entry("table", {"key": 1}, "action", {"parameter": 2})'
_KEEP = (
    "Keep the tables, keys, actions and counters of mrc.p4, and add your own. `mrclab init DIR` gives a copy."
)


class UserEntries:
    """The function named by `entries`."""

    def __init__(self, source: str | EntriesFunction) -> None:
        if not callable(source) and not is_plugin(str(source)):
            raise InputError(f"'{source}' names no function. Write it like my.py:entries.")
        self.function = source if callable(source) else load_object(source)
        if not callable(self.function):
            raise InputError(f"{source} is not a function. Define it as: def entries(controller, switch):")
        code = getattr(source, "__code__", None)
        self.path = plugin_path(source) if isinstance(source, str) else code and Path(code.co_filename)
        self.name = source if isinstance(source, str) else getattr(source, "__name__", "entries")

    def of(self, controller: Controller, switch: str) -> Iterator[tuple[str, object]]:
        """Each thing that it gives, after the place to blame for it."""
        try:
            given = self.function(controller, switch)
            if isinstance(given, Iterable):
                for item in given:
                    frame = getattr(given, "gi_frame", None)  # a generator is still at its `yield`
                    yield f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else self.name, item
                return
        except (Exception, SystemExit) as error:
            if cause := describe_failure(error, self.path):
                raise InputError(f"{cause}\nIt was giving the entries of {switch}. Mend that line.") from None
            raise InputError(
                f"{self.name}: {error}. Define it as: def entries(controller, switch):"
            ) from None
        raise InputError(
            f"{self.name} returned {given!r:.80} for {switch}. Return a list of entries, or yield each."
        )


def checked_entries(
    controller: Controller, program: Program, source: Path, switch_kind: str, user: UserEntries | None
) -> dict[str, list[Writable]]:
    """The user's entries by switch, once they and the controller's are known to fit the program."""
    if not controller.writes_dscps and controller.fabric.topology.dscp != DEFAULT_DSCPS:
        raise InputError(
            f"{source}: this program has no table class_of_dscp, so it knows only the default DSCPs, and the "
            "topology's `dscp` sets others.\nRemove `dscp`, or move your changes into the include/queue.p4 that "
            "`mrclab init DIR` gives."
        )
    new_switch, counters = _spare_switches(program, source, switch_kind)
    extra: dict[str, list[Writable]] = {}
    for switch in controller.fabric.switches:
        insert = new_switch()
        for entry in controller.entries(switch):
            try:
                insert(entry)
            except InputError as error:
                raise InputError(
                    f"{source}: the controller cannot fill the table {entry.table} of {switch}: {error}\n{_KEEP}"
                ) from None
        for place, item in user.of(controller, switch) if user else ():
            try:
                insert(checked := plain(item, program, controller.fabric, switch))
            except InputError as error:
                raise InputError(
                    f"{place}: an entry for {switch} does not fit {source.name}: {error}\nIt is {item!r:.300}"
                ) from None
            extra.setdefault(switch, []).append(checked)
    for name in REPORTED_COUNTERS:
        if name not in (counter.rpartition(".")[2] for counter in counters):
            raise InputError(f"{source}: there is no counter '{name}', which every result reports.\n{_KEEP}")
    return extra


def _spare_switches(
    program: Program, source: Path, switch_kind: str
) -> tuple[Callable[[], Callable[[Writable], None]], list[str]]:
    """A maker of empty switches, each just its `insert`; and the names of their counters."""
    try:
        pipeline = load_pipeline(program.json_path.read_bytes(), str(source))
    except InputError:
        if switch_kind != "bmv2":
            raise
    else:
        return lambda: partial(_try, Switch(pipeline)), list(pipeline.schema.counters)

    # Only BMv2 can run it. Its P4Info still tells names and widths.
    from mrclab.bindings import p4runtime_pb2
    from mrclab.controller.p4info import Pipeline

    info = Pipeline(program)

    def encode(item: Writable) -> None:
        if isinstance(item, Entry):
            info.encode(item, p4runtime_pb2.TableEntry())

    return lambda: encode, [counter.preamble.name for counter in info.counters]


def _try(switch: Switch, item: Writable) -> None:
    try:
        write(switch, "INSERT", [item] if isinstance(item, Entry) else item)
    except DuplicateEntryError:
        if not (isinstance(item, Entry) and has_selector(switch, item)):  # where it joins a group
            raise


def plain(item: Any, program: Program, fabric: Fabric, switch: str) -> Writable:
    """A copy with none of the user's own types in it, which the lab's other processes could not load."""
    if isinstance(item, CloneSession | MulticastGroup):
        return _replication(item, {CPU_PORT, *(wire.port for wire in fabric.wires[switch].values())})
    if not isinstance(item, Entry) or not (
        isinstance(item.table, str)
        and isinstance(item.action, str)
        and isinstance(item.match, Mapping)
        and isinstance(item.params, Mapping)
    ):
        raise InputError(f"write it like {_EXAMPLE}, with Entry from mrclab.fabric.program.")
    match = {str(key): _match(key, value) for key, value in item.match.items()}
    params = {str(name): _whole(name, value) for name, value in item.params.items()}
    if not (isinstance(item.idle_timeout_s, Real) and 0 <= float(item.idle_timeout_s) < 1e9):
        raise InputError(f"idle_timeout_s needs a number of seconds, not {item.idle_timeout_s!r:.60}.")
    priority = _whole("priority", item.priority)
    return program.with_full_keys(
        Entry(str(item.table), match, str(item.action), params, priority, float(item.idle_timeout_s))
    )


def _replication(item: Replication, own_ports: set[int]) -> Replication:
    if (number := _whole("id", item.id)) not in item.IDS:
        raise InputError(f"the id of a {item.noun} runs from 1 to {item.IDS[-1]:,}.")
    given: Sequence[tuple[Any, ...]] = item.replicas if isinstance(item.ports, Iterable) else [()]
    if any(len(replica) != 2 for replica in given):
        raise InputError(f"a {item.noun} takes a list of ports, like [1, 2], or of (port, instance).")
    replicas = [(_whole("port", port), _whole("instance", instance)) for port, instance in given]
    for port, instance in replicas:
        if port not in own_ports:
            raise InputError(
                f"the switch has no port {port}. Its own are 1 to {len(own_ports) - 1}, and {CPU_PORT} for the CPU."
            )
        if not 0 <= instance < 2**16 or replicas.count((port, instance)) > 1:
            raise InputError(
                f"each copy to port {port} needs an instance of its own, from 0 to 65,535: ({port}, 1)."
            )
    return (CloneSession if isinstance(item, CloneSession) else MulticastGroup)(number, replicas)


def _match(key: str, value: Any) -> Match:
    for kind in (Prefix, Ternary, Range):
        if isinstance(value, kind):
            return kind(*(_whole(key, part) for part in astuple(value)))
    return _whole(key, value)


def _whole(name: str, value: Any) -> int:
    try:
        return int(operator.index(value))
    except TypeError:
        raise InputError(f"'{name}' needs a whole number, not {value!r:.60}.") from None
