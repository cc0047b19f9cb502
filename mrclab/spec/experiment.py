"""The experiment file."""

from collections.abc import Container, Mapping, Sequence
from itertools import count
from math import prod
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import (
    Field,
    SerializeAsAny,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from mrclab.errors import InputError
from mrclab.fabric.graph import Fabric, Wire
from mrclab.fabric.health import MAX_FRAMES, require_probers
from mrclab.fabric.program import COMPILERS
from mrclab.fabric.topology import Topology, topology_document
from mrclab.faults.entry import LINK_SETS, FaultSpec
from mrclab.inputs.document import (
    MAX_GENERATED_BYTES,
    Document,
    PlacedError,
    parse_document,
    read_document,
    read_text,
    user_path,
)
from mrclab.inputs.plugins import anchored, is_plugin
from mrclab.inputs.schema import Hops, Spec, Whole, Word, Words, below, find_file, one_of, placed_in
from mrclab.inputs.units import Time, exact_time
from mrclab.results.result import result_keys
from mrclab.spec.expect import Limit, check_units
from mrclab.spec.operations import Operations
from mrclab.spec.transport import TransportSpec
from mrclab.workloads.entry import MAX_FLOWS, Traffic
from mrclab.workloads.job import JobTraffic
from mrclab.workloads.order import ends_s
from mrclab.workloads.patterns import PATTERNS
from mrclab.workloads.program import Program

FORMAT = 1
ENGINES = ("mininet", "sim", "flow")
MAX_ENTRIES = {"traffic": 5000, "faults": 1000, "health": 1000}

ExperimentSource = str | Path | Mapping[str, Any]
Overrides = Mapping[str, Any] | Sequence[str]  # {"a.b": value}, or "a.b=value" as on the command line
Named = TypeVar("Named", Traffic, FaultSpec)


class Experiment(Spec):
    format: Whole = FORMAT
    description: str | None = None
    engine: Word | None = None
    topology: Topology
    agentless: Words | None = None  # hosts that are left to someone else's endpoint
    transport: TransportSpec = Field(default_factory=TransportSpec)
    p4: str | None = None
    entries: str | None = None  # file.py:function, giving more table entries
    compiler: Word | None = None
    seed: Whole = 1
    timeout: Time | None = None
    traffic: tuple[SerializeAsAny[Traffic], ...]
    faults: tuple[SerializeAsAny[FaultSpec], ...] = ()
    operations: Operations | None = None
    health: tuple[Time, ...] = ()  # when the hosts probe the fabric
    health_frames: Whole | None = Field(None, ge=0, le=MAX_FRAMES)  # across each link, in each check
    capture: tuple[Hops, ...] = ()  # links, each as its two ends, or all, or uplinks
    expect: dict[str, Limit] = Field(default_factory=dict)
    sweep: dict[str, Any] | None = None  # the values to try for each key, which `mrclab sweep` checks

    @field_validator(*MAX_ENTRIES, mode="before")
    @classmethod
    def _not_too_many(cls, entries: Any, info: ValidationInfo) -> Any:
        most = MAX_ENTRIES[str(info.field_name)]
        if isinstance(entries, list | tuple) and len(entries) > most:
            raise PlacedError((), f"that is {len(entries):,} entries. The limit is {most:,}.")
        return entries

    @field_validator("health", mode="before")
    @classmethod
    def _one_or_more_times(cls, times: Any) -> Any:
        if isinstance(times, bool):
            raise PlacedError((), "say when to probe, like health: [1s, 3s].")
        return times if isinstance(times, list | tuple) else [times]

    @field_validator("capture", mode="before")
    @classmethod
    def _one_or_more_links(cls, links: Any) -> Any:
        if not isinstance(links, str | list | tuple):
            raise PlacedError((), "list the links, like capture: [[p1l1, p1s1], [h1, p1l1]].")
        is_one = isinstance(links, str) or (
            len(links) == 2
            and all(isinstance(w, str) and w.isalnum() and w.lower() not in LINK_SETS for w in links)
        )
        return [links] if is_one else links

    @field_validator("expect", mode="wrap")
    @classmethod
    def _in_the_right_units(cls, written: Any, parse: ValidatorFunctionWrapHandler) -> Any:
        limits = parse(written)
        for key, limit in written.items():
            check_units(str(key), limit, result_keys())
        return limits

    @field_validator("sweep")
    @classmethod
    def _lists_values(cls, sweep: dict[str, Any]) -> dict[str, Any]:
        for key, values in sweep.items():
            if isinstance(values, dict) and values:
                raise PlacedError(
                    (key,), f"join the keys with dots, like {key}.{next(iter(values))}: [a, b]."
                )
            if not isinstance(values, list | tuple | range) or not values:
                raise PlacedError((key,), "list the values to try, like [a, b].")
        return sweep

    @field_validator("traffic")
    @classmethod
    def _within_the_timeout(cls, entries: tuple[Traffic, ...], info: ValidationInfo) -> tuple[Traffic, ...]:
        timeout_s = info.data.get("timeout")
        return tuple(entry.within(timeout_s) for entry in entries) if timeout_s else entries

    @field_validator("traffic", "faults")
    @classmethod
    def _all_named(cls, entries: tuple[Named, ...]) -> tuple[Named, ...]:
        taken: set[str] = set()
        for index, entry in enumerate(entries):
            if entry.name in taken:
                raise PlacedError((index, "name"), f"'{entry.name}' is used twice. Rename one.")
            taken |= {entry.name} if entry.name else set()
        named = []
        for entry in entries:
            name = entry.name or unused_name(
                entry.default_name if isinstance(entry, Traffic) else entry.do, taken
            )
            taken.add(name)
            named.append(entry.model_copy(update={"name": name}))
        return tuple(named)

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.format != FORMAT:
            raise PlacedError(("format",), f"this mrclab reads format {FORMAT}. Upgrade it.")
        if self.engine is not None:
            one_of(self.engine, ENGINES, "engine", ("engine",))
        if self.compiler is not None:
            one_of(self.compiler, COMPILERS, "compiler", ("compiler",))
        if not self.traffic:
            raise PlacedError(
                ("traffic",), "add an entry, like {pattern: write, from: h1, to: h3, size: 1MiB}."
            )
        with below("traffic"):
            least_s = ends_s(self.traffic, [entry.at + (entry.stream_s or 0) for entry in self.traffic])
        last_s = max([*least_s, *self.health])
        if self.timeout is not None and self.timeout <= last_s:
            raise PlacedError(("timeout",), f"the traffic needs more than {exact_time(last_s)}. Raise it.")
        return self

    @property
    def plugins(self) -> list[str]:
        """Each `file.py:Name` that it uses."""
        patterns = dict.fromkeys(entry.pattern for entry in self.traffic)
        transports = [self.transport, *(entry.transport for entry in self.traffic if entry.transport)]
        classes = dict.fromkeys(name for spec in transports for name in spec.classes().values())
        return list(filter(is_plugin, [*classes, self.entries or "", *patterns]))

    @property
    def first_transport(self) -> TransportSpec:
        """The one that tunes the switches: the experiment's, unless no entry uses that."""
        used = [entry.transport or self.transport for entry in self.traffic]
        if any(spec.choice == self.transport.choice for spec in used):
            return self.transport
        return used[0].model_copy(update={"convergence": self.transport.convergence})

    @property
    def sweep_note(self) -> str | None:
        """For whoever runs just the base point of a sweep."""
        if not self.sweep:
            return None
        points = prod(map(len, self.sweep.values()))
        return f"This runs the base point only. `mrclab sweep` runs the rest: {points:,} in all."

    def build_fabric(self) -> Fabric:
        """Also checks every node and link that the experiment names."""
        with below("topology"):
            fabric = Fabric(self.topology)
        if self.operations:
            raise PlacedError(
                ("operations",), "only the flow engine has this. Remove it, or use --engine flow."
            )
        with below("agentless"):
            fabric = fabric.without_agents(self.agentless or ())
        if self.health_frames is not None and not self.health:
            raise PlacedError(
                ("health_frames",), "no check would use it. Say when to probe, like health: [1s]."
            )
        if self.health:
            with below("health"):
                require_probers(fabric)
        flows = 0
        for index, entry in enumerate(self.traffic):
            with below("traffic", index):
                if (flows := flows + len(entry.pairs(fabric, self.seed))) > MAX_FLOWS:
                    raise InputError(f"that makes {flows:,} connections so far. The limit is {MAX_FLOWS:,}.")
        for index, fault in enumerate(self.faults):
            with below("faults", index):
                fault.wires(fabric)
                if fault.step:
                    fault.job_among(
                        [
                            entry.job(fabric, self.seed)
                            for entry in self.traffic
                            if isinstance(entry, JobTraffic | Program)
                        ]
                    )
        self.captured_links(fabric)
        return fabric

    def captured_links(self, fabric: Fabric) -> list[Wire]:
        """Each once, however often it is named."""
        links: dict[frozenset[str], Wire] = {}
        for index, words in enumerate(self.capture):
            with below("capture", index):
                if len(words) == 2:
                    named = [fabric.wire(*words)]
                elif " ".join(words) in LINK_SETS:
                    named = [
                        link for link in fabric.links if words == ("all",) or link.node not in fabric.hosts
                    ]
                else:
                    raise InputError("give a link's two ends, like [p1l1, p1s1], or all, or uplinks.")
                if not named:
                    raise InputError("this fabric has no uplinks. Use all.")
            for link in named:
                links.setdefault(frozenset((link.node, link.peer)), link)
        return list(links.values())


def unused_name(stem: str, taken: Container[str], separator: str = "") -> str:
    """`stem`, or else stem2, stem3 and so on."""
    names = (f"{stem}{separator}{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in taken)


def experiment_document(source: ExperimentSource, overrides: Overrides = ()) -> Document:
    """By shipped name, by path or given outright; with its topology read in, and overrides applied."""
    if isinstance(source, Mapping):
        document = Document(dict(source), "experiment").copy()
    else:
        document = read_document(find_file(source, "experiments", Path.cwd()))
    if not isinstance(document.data, dict):
        raise document.error((), "expected an experiment: 'key: value' pairs, with at least 'traffic:'.")
    document.data = {str(key).lower(): value for key, value in document.data.items()}
    if "traffic" not in document.data and document.data.keys() & Topology.model_fields.keys():
        raise document.error((), "this is a topology, not an experiment. Boot it with `mrclab topo`.")
    _expand(document, document.folder)
    apply_overrides(document, overrides, Path.cwd())
    return document


def apply_overrides(document: Document, overrides: Overrides, folder: Path) -> None:
    """Paths in the new values start from `folder`."""
    if isinstance(overrides, Mapping):
        changes = [
            (key, Document(value, "").copy().data, f"{key}={value}") for key, value in overrides.items()
        ]
    else:
        changes = []
        for text in overrides:
            key, equals, value = text.partition("=")
            if not equals or not key.strip():
                raise InputError(f"--set {text}: write it as key=value, like --set topology.planes=8.")
            changes.append((key.strip(), parse_document(value, f"--set {text}").data, f"--set {text}"))
    for key, value, origin in changes:
        set_value(document, key, value, origin, folder)


def set_value(document: Document, key: str, value: Any, origin: str, folder: Path) -> None:
    """`origin` is the place that an error in the value will name."""
    document.set(key, value, origin)
    document.places.setdefault((key.partition(".")[0].lower(),), origin)
    _expand(document, folder)


def with_files(entry: Any, folder: Path) -> Any:
    """A traffic entry that no longer depends on `folder`. The text of its `file` takes the place of the name."""
    if not isinstance(entry, dict):
        return entry
    keys = {str(key).strip().lower(): key for key, value in entry.items() if value is not None}
    if "transport" in keys:
        entry = entry | {keys["transport"]: _long_transport(entry[keys["transport"]], folder)}
    pattern, key = str(entry[keys["pattern"]]) if "pattern" in keys else "", keys.get("file")
    if is_plugin(pattern):
        file = {} if key is None else {key: str((folder / user_path(str(entry[key]))).resolve())}
        return entry | {keys["pattern"]: anchored(pattern, folder)} | file
    if pattern.strip().lower() == "program":
        named = entry[keys["folder"]] if "folder" in keys else "."
        return entry | {keys.get("folder", "folder"): str((folder / user_path(str(named))).resolve())}
    if "groups" in keys:
        entry = entry | {keys["groups"]: str((folder / user_path(str(entry[keys["groups"]]))).resolve())}
    kind = PATTERNS.get(pattern.strip().lower()) and Traffic.kind_for({"pattern": pattern})
    if key is None or not kind or not (kind.text_key or "file" in kind.model_fields):
        return entry
    path = folder / user_path(str(entry[key]))
    if kind.text_key is None:
        return entry | {key: str(path.resolve())}
    text = read_text(path, MAX_GENERATED_BYTES)
    kind.check_text(text, str(path))  # now, while its errors can name the file
    return {**{name: value for name, value in entry.items() if name != key}, kind.text_key: text}


def _long_transport(transport: Any, folder: Path) -> Any:
    if isinstance(transport, str):
        transport = {"name": transport}
    if not isinstance(transport, dict):
        return transport
    return {
        key: anchored(value, folder) if isinstance(value, str) else value for key, value in transport.items()
    }


def _expand(document: Document, folder: Path) -> None:
    """Put the long form in place of each short one, so that overrides can reach inside."""
    data = document.data
    if not isinstance(data.get("topology"), dict):
        source = data.get("topology") or "default"
        with placed_in(document), below("topology"):
            topology = topology_document(source if isinstance(source, Topology) else str(source), folder)
        document.graft(("topology",), topology)
    if isinstance(data.get("traffic"), list):
        for index, entry in enumerate(data["traffic"]):
            with placed_in(document), below("traffic", index, "file"):
                data["traffic"][index] = with_files(entry, folder)
    if "transport" in data:
        data["transport"] = _long_transport(data["transport"], folder)
    if isinstance(data.get("entries"), str):
        data["entries"] = anchored(data["entries"], folder)
    if isinstance(data.get("p4"), str | Path):
        data["p4"] = str((folder / user_path(data["p4"])).resolve())
