"""The writes that a connection matrix lists."""

from random import Random

from mrclab.fabric.graph import Fabric
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import Word, Words, below, one_of
from mrclab.workloads.entry import Send, Traffic, named_hosts
from mrclab.workloads.matrix import Matrix, parse_matrix

START_UNITS = {"ps": 1e-12, "ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}


class Listed(Traffic):
    hosts: Words | None = None
    file: str | None = None  # read, and replaced by `matrix`, as the experiment is loaded
    matrix: str | None = None
    start_unit: Word | None = None

    def check_values(self) -> None:
        one_of(self.start_unit or "ps", START_UNITS, "unit", ("start_unit",))
        if self.matrix is None:
            raise PlacedError(("file",), "name the connection-matrix file.")

    def parsed_matrix(self) -> Matrix:
        with below("matrix"):
            return parse_matrix(self.matrix or "", "matrix")

    def sends(self, fabric: Fabric, rng: Random) -> list[Send]:
        hosts, unit_s = named_hosts(fabric, self.hosts), START_UNITS[self.start_unit or "ps"]
        sends = []
        for each in self.parsed_matrix().transfers:
            if (node := max(each.source, each.target)) >= len(hosts):
                place = f"line {each.line} of the matrix"
                raise PlacedError(
                    ("file",), f"{place}: node {node} needs {node + 1} hosts. Use a larger topology."
                )
            at_s = None if each.start is None else each.start * unit_s
            sends.append(Send(hosts[each.source], hosts[each.target], each.size, at_s=at_s))
        return sends

    @property
    def trigger_matrix(self) -> str | None:
        return self.matrix if self.parsed_matrix().triggers else None
