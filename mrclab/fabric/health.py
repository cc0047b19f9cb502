"""Link health from the edge: which paths hosts probe, and what the answers say is broken."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from math import log
from typing import Any, NamedTuple

from mrclab.errors import InputError
from mrclab.fabric.graph import Fabric, Path
from mrclab.fabric.rates import each_way, interval

ROUNDS = 32  # a link that loses 10% each way then loses none of its probes less than once in a billion checks
PROBERS = 2  # for each end of a link, so that no verdict rests on one host's own link
MIN_LOST = 3
SMALL_PROBE_BYTES = 134
MAX_FRAMES = 1_000_000  # across each link
STRAY_LOSS = 0.001  # how often a probe is taken to vanish for no reason

Part = tuple[str, ...]  # a link's two ends, a switch, a host, or ("plane", N)


class ProbePlan(NamedTuple):
    """What one host is asked to do."""

    check: int
    paths: list[Path]
    rounds: int
    gap_s: float
    wait_s: float  # for the last answer


class Diagnosis(NamedTuple):
    kind: str  # link, switch, host or plane
    nodes: list[str]  # for a plane, its number
    state: str  # failed, lossy, slow or intermittent
    loss: float  # in each direction, if both lose alike
    sent: int
    lost: int
    loss_low: float | None = None
    loss_high: float | None = None
    directions: tuple[dict[str, Any], ...] = ()
    full_frames: bool = False


class Tally(NamedTuple):
    host: str
    path: Path
    sent: int
    lost: int


def require_probers(fabric: Fabric) -> None:
    if not fabric.agent_hosts:
        raise InputError("every host is agentless, so none can probe the fabric. Let one keep its agent.")


def check_frames(frames: object) -> int:
    if not (type(frames) is int and 0 <= frames <= MAX_FRAMES):
        raise InputError(
            f"the full frames to send across each link are a whole number from 0 to {MAX_FRAMES:,}, like 600."
        )
    return frames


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


def link_between(fabric: Fabric, a: str, b: str) -> Part:
    """With its ends in the order of `fabric.wires`: a host first, and a leaf before a spine."""
    switches = fabric.switches
    in_order = a not in switches or (b in switches and switches[a].device_id < switches[b].device_id)
    return (a, b) if in_order else (b, a)


def links_of(fabric: Fabric, tally: Tally) -> list[Part]:
    outward = (tally.host, *tally.path.switches[: len(tally.path.switches) // 2 + 1])
    return [link_between(fabric, *link) for link in pairwise(outward)]


def links_probed(fabric: Fabric, tallies: Iterable[Tally]) -> int:
    return len({link for tally in tallies for link in links_of(fabric, tally)})


def diagnose(fabric: Fabric, tallies: Sequence[Tally]) -> list[Diagnosis]:
    """The fewest broken parts that explain the losses: first those that answer nothing, then lossy links."""
    through: defaultdict[Part, set[int]] = defaultdict(set)
    for number, tally in enumerate(tallies):
        for part in [
            *links_of(fabric, tally),
            *((name,) for name in (tally.host, *tally.path.switches)),
            ("plane", str(tally.path.plane)),
        ]:
            through[part].add(number)

    findings = []
    silent = {number for number, tally in enumerate(tallies) if tally.lost == tally.sent}
    dead = {part: paths for part, paths in through.items() if paths <= silent}
    explained: set[int] = set()
    while dead:
        # Of two parts that explain the same paths, a link is the smaller claim.
        part = max(dead, key=lambda part: (len(dead[part] - explained), part[0] != "plane", len(part)))
        if paths := dead.pop(part) - explained:
            findings.append(_finding(fabric, part, "failed", [tallies[number] for number in paths]))
            explained |= paths
    return findings + lossy_links(
        fabric, [each for number, each in enumerate(tallies) if number not in explained]
    )


def lossy_links(fabric: Fabric, tallies: Sequence[Tally]) -> list[Diagnosis]:
    """The link that best explains the losses, then the one that best explains the rest, and so on."""
    through: defaultdict[Part, set[int]] = defaultdict(set)
    for number, tally in enumerate(tallies):
        for link in links_of(fabric, tally):
            through[link].add(number)
    findings = []
    unexplained = {number for number, tally in enumerate(tallies) if tally.lost}
    explained: set[int] = set()
    suspects = {link for number in unexplained for link in links_of(fabric, tallies[number])}
    while suspects:
        evidence = {
            link: [tallies[number] for number in through[link] - explained] for link in sorted(suspects)
        }
        part = max(evidence, key=lambda link: _support(evidence[link]))
        if sum(tally.lost for tally in evidence[part]) < MIN_LOST:
            break
        findings.append(_finding(fabric, part, "lossy", evidence[part]))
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


def _finding(fabric: Fabric, part: Part, state: str, tallies: Sequence[Tally]) -> Diagnosis:
    sent, lost = _totals(tallies)
    if part[0] == "plane":
        kind, nodes = "plane", list(part[1:])
    else:
        kind, nodes = (
            "link" if len(part) == 2 else "host" if part[0] in fabric.hosts else "switch",
            list(part),
        )
    if state == "failed":
        return Diagnosis(kind, nodes, state, 1.0, sent, lost)
    low, high = map(each_way, interval(sent, lost))  # a probe crosses the link twice
    return Diagnosis(kind, nodes, state, each_way(lost / sent), sent, lost, low, high)


def tallies_of(plans: Mapping[str, ProbePlan], answered: Mapping[str, Sequence[int]]) -> list[Tally]:
    return [
        Tally(host, path, plan.rounds, max(plan.rounds - count, 0))
        for host, plan in plans.items()
        for path, count in zip(plan.paths, answered[host], strict=True)
    ]
