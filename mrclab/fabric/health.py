"""Link health from the edge: which paths hosts probe, and what the answers say is broken."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from math import log, sqrt
from typing import NamedTuple

from mrclab.errors import InputError
from mrclab.fabric.graph import Fabric, Path

ROUNDS = 32  # a link that loses 10% each way then loses none of its probes less than once in a billion checks
PROBERS = 2  # for each end of a link, so that no verdict rests on one host's own link
MIN_LOST = 3
STRAY_LOSS = 0.001  # how often a probe is taken to vanish for no reason

Part = tuple[str, ...]  # a link's two ends, a switch, or ("plane", N)


class ProbePlan(NamedTuple):
    """What one host is asked to do."""

    check: int
    paths: list[Path]
    rounds: int
    gap_s: float
    wait_s: float  # for the last answer


class Diagnosis(NamedTuple):
    kind: str  # link, switch or plane
    nodes: list[str]  # for a plane, its number
    state: str  # failed or lossy
    loss: float  # in each direction, if both lose alike
    sent: int
    lost: int


class Tally(NamedTuple):
    host: str
    path: Path
    sent: int
    lost: int


def require_probers(fabric: Fabric) -> None:
    if not fabric.agent_hosts:
        raise InputError("every host is agentless, so none can probe the fabric. Let one keep its agent.")


def probe_paths(fabric: Fabric) -> dict[str, list[Path]]:
    """By host. An address has room to go two hops past the host's leaf and back, and no further."""
    paths: dict[str, list[Path]] = {host: [] for host in fabric.agent_hosts}
    hosts_on = {name: [peer for peer in fabric.wires[name] if peer in paths] for name in fabric.switches}

    def add(host: str, *outward: str) -> None:
        paths[host].append(Path(fabric.switches[outward[0]].plane, (*outward, *outward[-2::-1]), 0.0))

    turn = 0
    for near, hosts in hosts_on.items():
        for host in hosts:
            add(host, near)
        neighbours = [peer for peer in fabric.wires[near] if peer in fabric.switches]
        for far in neighbours:
            turn += 1
            if hosts:
                for host in _some(hosts, turn):
                    add(host, near, far)
            else:
                for leaf in _some([peer for peer in neighbours if hosts_on[peer] and peer != far], turn):
                    add(_some(hosts_on[leaf], turn)[0], leaf, near, far)
    return paths


def _some(choices: Sequence[str], turn: int) -> list[str]:
    """They take turns, so that the work is shared."""
    return [choices[(turn + step) % len(choices)] for step in range(min(PROBERS, len(choices)))]


def _links(fabric: Fabric, tally: Tally) -> list[Part]:
    """Each with its ends in the order of `fabric.wires`: a host first, and a leaf before a spine."""
    outward = (tally.host, *tally.path.switches[: len(tally.path.switches) // 2 + 1])
    order = {node: fabric.switches[node].device_id for node in outward[1:]} | {tally.host: 0}
    return [tuple(sorted(link, key=order.__getitem__)) for link in pairwise(outward)]


def links_probed(fabric: Fabric, tallies: Iterable[Tally]) -> int:
    return len({link for tally in tallies for link in _links(fabric, tally)})


def diagnose(fabric: Fabric, tallies: Sequence[Tally]) -> list[Diagnosis]:
    """The fewest broken parts that explain the losses: first those that answer nothing, then lossy links."""
    through: defaultdict[Part, set[int]] = defaultdict(set)
    for number, tally in enumerate(tallies):
        for part in [
            *_links(fabric, tally),
            *((name,) for name in tally.path.switches),
            ("plane", str(tally.path.plane)),
        ]:
            through[part].add(number)

    findings = []
    unexplained = {number for number, tally in enumerate(tallies) if tally.lost}
    silent = {number for number in unexplained if tallies[number].lost == tallies[number].sent}
    dead = {part: paths for part, paths in through.items() if paths <= silent}
    explained: set[int] = set()
    while dead:
        # Of two parts that explain the same paths, a link is the smaller claim.
        part = max(dead, key=lambda part: (len(dead[part] - explained), part[0] != "plane", len(part)))
        if paths := dead.pop(part) - explained:
            findings.append(_finding(part, "failed", [tallies[number] for number in paths]))
            explained |= paths

    suspects = {link for number in unexplained - explained for link in _links(fabric, tallies[number])}
    while suspects:
        evidence = {
            link: [tallies[number] for number in through[link] - explained] for link in sorted(suspects)
        }
        part = max(evidence, key=lambda link: _support(evidence[link]))
        if sum(tally.lost for tally in evidence[part]) < MIN_LOST:
            break
        findings.append(_finding(part, "lossy", evidence[part]))
        explained |= through[part]
        suspects = {link for link in suspects if (through[link] & unexplained) - explained}
    return findings


def _totals(tallies: Sequence[Tally]) -> tuple[int, int]:
    return sum(tally.sent for tally in tallies), sum(tally.lost for tally in tallies)


def _support(tallies: Sequence[Tally]) -> float:
    """How much likelier these losses are if one link loses at their rate than if they are strays, as a log."""
    sent, lost = _totals(tallies)
    kept = sent - lost
    return (lost * log(lost / sent / STRAY_LOSS) if lost else 0.0) + (
        kept * log(kept / sent) if kept else 0.0
    )


def _finding(part: Part, state: str, tallies: Sequence[Tally]) -> Diagnosis:
    sent, lost = _totals(tallies)
    kind = "plane" if part[0] == "plane" else "switch" if len(part) == 1 else "link"
    # A probe crosses the link twice.
    loss = 1 - sqrt(1 - lost / sent)
    return Diagnosis(
        kind=kind, nodes=list(part[kind == "plane" :]), state=state, loss=loss, sent=sent, lost=lost
    )


def tallies_of(plans: Mapping[str, ProbePlan], answered: Mapping[str, Sequence[int]]) -> list[Tally]:
    return [
        Tally(host, path, plan.rounds, max(plan.rounds - count, 0))
        for host, plan in plans.items()
        for path, count in zip(plan.paths, answered[host], strict=True)
    ]
