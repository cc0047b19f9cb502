"""The writes that a connection matrix lists."""

from collections.abc import Iterator
from random import Random
from typing import Self

from mrclab.fabric.graph import Fabric
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import Word, Words, below, one_of
from mrclab.inputs.units import Time, format_time
from mrclab.workloads.entry import Send, Traffic, check_count, named_hosts
from mrclab.workloads.matrix import Matrix, parse_matrix

START_UNITS = {"ps": 1e-12, "ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
# As microseconds, a later start than this would lie beyond what anyone simulates packet by packet.
LATEST_MICROSECONDS = 100_000
SHOWN_NODES = 4


class Listed(Traffic):
    text_key = "matrix"

    hosts: Words | None = None
    file: str | None = None  # read, and replaced by `matrix`, as the experiment is loaded
    matrix: str | None = None
    start_unit: Word | None = None
    duration: Time | None = None  # from the entry's start: when the flows of size 0 end

    @classmethod
    def check_text(cls, text: str, name: str) -> None:
        parse_matrix(text, name)

    def check_values(self) -> None:
        one_of(self.start_unit or "ps", START_UNITS, "unit", ("start_unit",))
        if self.matrix is None:
            raise PlacedError(("file",), "name the connection-matrix file.")
        if self.duration is not None and not self._has_endless:
            raise PlacedError(
                ("duration",), "this is for flows of size 0, and the matrix has none. Remove it."
            )

    def parsed_matrix(self) -> Matrix:
        with below("matrix"):
            return parse_matrix(self.matrix or "", "matrix")

    def within(self, timeout_s: float) -> Self:
        """As in htsim, a flow with no end lasts until the run's. After another entry, that is not known."""
        if self.duration is None and not self.after and self._has_endless and timeout_s > self.at:
            return self.model_copy(update={"duration": timeout_s - self.at})
        return self

    def sends(self, fabric: Fabric, rng: Random) -> list[Send]:
        hosts, unit_s = self._hosts_by_node(fabric), START_UNITS[self._unit]
        check_count(len(self.parsed_matrix().transfers))
        sends = []
        for each in self.parsed_matrix().transfers:
            at_s = None if each.start is None else each.start * unit_s
            duration_s = None if each.size else (self.duration or 0) - (at_s or 0)
            if duration_s is not None and duration_s <= 0:
                other_way = "" if self.after else " or the experiment's `timeout`"
                raise PlacedError(
                    ("duration",),
                    f"line {each.line} of the matrix has size 0, which means no end. Say when to stop it, after its "
                    f"start, with this key{other_way}.",
                )
            sends.append(Send(hosts[each.source], hosts[each.target], each.size or None, duration_s, at_s))
        return sends

    def notes(self, fabric: Fabric) -> Iterator[str]:
        yield from self.parsed_matrix().notes
        if self.start_unit is None and self._last_start:
            last = format_time(self._last_start * START_UNITS[self._unit])
            why = (
                "microseconds, as htsim_uec reads them"
                if self._unit == "us"
                else "picoseconds, as htsim's other programs read them: they are too large for microseconds"
            )
            yield f"its starts are taken as {why}. The last is at {last}. Set start_unit to choose."
        hosts = self._hosts_by_node(fabric)
        if max(hosts) >= len(named_hosts(fabric, self.hosts)):
            shown = ", ".join(f"{node} is {host}" for node, host in list(hosts.items())[:SHOWN_NODES])
            more = ", and so on" if len(hosts) > SHOWN_NODES else ""
            yield f"it numbers more nodes than there are hosts, so those in use are spread over them: {shown}{more}."

    @property
    def trigger_matrix(self) -> str | None:
        return self.matrix if self.parsed_matrix().triggers else None

    @property
    def _has_endless(self) -> bool:
        return not all(each.size for each in self.parsed_matrix().transfers)

    @property
    def _last_start(self) -> float:
        return max(each.start or 0 for each in self.parsed_matrix().transfers)

    @property
    def _unit(self) -> str:
        """htsim's programs disagree."""
        return self.start_unit or ("us" if self._last_start < LATEST_MICROSECONDS else "ps")

    def _hosts_by_node(self, fabric: Fabric) -> dict[int, str]:
        matrix, hosts = self.parsed_matrix(), named_hosts(fabric, self.hosts)
        nodes = sorted({node for each in matrix.transfers for node in (each.source, each.target)})
        if nodes[-1] < len(hosts):
            return {node: hosts[node] for node in nodes}
        if len(nodes) > len(hosts):
            raise PlacedError(
                ("file",),
                f"the matrix uses {len(nodes):,} nodes, but there are {len(hosts):,} hosts. Use more.",
            )
        if matrix.nodes is not None and nodes[-1] >= matrix.nodes:
            line = next(each.line for each in matrix.transfers if nodes[-1] in (each.source, each.target))
            raise PlacedError(
                ("file",),
                f"line {line} of the matrix: node {nodes[-1]} needs {nodes[-1] + 1} hosts. Correct it.",
            )
        # Each keeps its place in proportion, so that nodes which were far apart still are.
        places, span = [-1], matrix.nodes or nodes[-1] + 1
        for index, node in enumerate(nodes):
            latest = len(hosts) - (len(nodes) - index)  # which leaves a host for each of the rest
            places.append(min(max(node * len(hosts) // span, places[-1] + 1), latest))
        return {node: hosts[place] for node, place in zip(nodes, places[1:], strict=True)}
