"""Finding the links that lose full frames, which small probes slip through, and measuring how many they lose.

A sweep shows which paths lose anything. Each link on those is then tested apart from the others. Each that
fails its test is measured afresh, one direction at a time, so that the luck which found it is not in its figure.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from math import ceil
from typing import NamedTuple

from mrclab.fabric.graph import Fabric, Path
from mrclab.fabric.health import MIN_LOST, Diagnosis, Part, Tally, link_between, links_of
from mrclab.fabric.rates import chance_of_excess, each_way, interval

LOSSES_TO_TEST, LOSSES_TO_MEASURE = 60, 200  # each stage sends enough probes to expect so many
LEAST_PROBES = 256
BY_CHANCE = 0.001  # a link is accused if the links before it would explain its losses this seldom
LOST_PAST_CLEAN_LINKS = 5  # ...or if it lost this many, and they lost none


class Trip(NamedTuple):
    """Where a probe goes. Most end at the host that sent them."""

    source: str
    path: Path
    target: str

    @property
    def hops(self) -> list[tuple[str, str]]:
        nodes = (self.source, *self.path.switches, self.target)
        return [(nodes[index], nodes[index + 1]) for index in range(len(nodes) - 1)]

    @property
    def reverse(self) -> "Trip":
        return Trip(self.target, Path(self.path.plane, self.path.switches[::-1], 0.0), self.source)

    @property
    def shorter(self) -> "Trip | None":
        """The round trip that turns back one switch sooner."""
        outward = self.path.switches[: len(self.path.switches) // 2]
        path = Path(self.path.plane, (*outward, *outward[-2::-1]), 0.0)
        return self._replace(path=path) if outward else None


class Count(NamedTuple):
    sent: int
    lost: int

    @property
    def share(self) -> float:
        return self.lost / self.sent


Probes = dict[Trip, int]  # how many to send on each
Counts = Mapping[Trip, Count]


def _by_last_link(fabric: Fabric, tallies: Iterable[Tally]) -> dict[Part, list[Tally]]:
    ending: defaultdict[Part, list[Tally]] = defaultdict(list)
    for tally in tallies:
        ending[links_of(fabric, tally)[-1]].append(tally)
    return ending


def _trip(tally: Tally) -> Trip:
    return Trip(tally.host, tally.path, tally.host)


def sweep(fabric: Fabric, live: Sequence[Tally], frames: int) -> Probes:
    """So many across each link, by its shortest trips. Those to far links count for the near ones too."""
    shortest = {}
    for link, tallies in _by_last_link(fabric, live).items():
        least = min(len(tally.path.switches) for tally in tallies)
        shortest[link] = [tally for tally in tallies if len(tally.path.switches) == least]
    probes: Probes = {}
    crossed: Counter[Part] = Counter()
    for link in sorted(shortest, key=lambda link: -len(shortest[link][0].path.switches)):
        if (each := ceil((frames - crossed[link]) / len(shortest[link]))) > 0:
            for tally in shortest[link]:
                probes[_trip(tally)] = each
                crossed.update(dict.fromkeys(links_of(fabric, tally), each))
    return probes


def _enough(losses: int, share: float, most: int) -> int:
    return min(max(ceil(losses / share), LEAST_PROBES), most)


def tests(
    fabric: Fabric, live: Sequence[Tally], swept: Sequence[Tally], likely: Collection[Part], most: int
) -> tuple[dict[Part, Trip], Probes]:
    """For each link on a path that lost a probe: a trip that turns back just past it, and one just before it.

    The trip keeps off the links that are `likely` to be lossy, if it can.
    """
    worst: dict[Part, float] = {}
    for tally in (*live, *swept):
        for link in links_of(fabric, tally) if tally.lost else ():
            worst[link] = max(worst.get(link, 0), tally.lost / tally.sent)
    in_view: set[Part] = set()  # the others' losses, if faint, are hidden by those of a likely link
    for tally in swept:
        links = links_of(fabric, tally)
        in_view.update(link for link in links if not any(each in likely for each in links if each != link))
    ending = _by_last_link(fabric, live)
    trips: dict[Part, Trip] = {}
    probes: Probes = {}
    for link in filter(ending.__contains__, worst):
        before = {tally: links_of(fabric, tally)[:-1] for tally in ending[link]}
        ranks = {
            tally: (
                sum(each in likely for each in links),
                len(links),
                sum(worst.get(each, 0) for each in links),
            )
            for tally, links in before.items()
        }
        trip = trips[link] = _trip(min(ranks, key=ranks.__getitem__))
        count = _enough(LOSSES_TO_TEST, worst[link], most) if link in in_view else most
        for each in filter(None, (trip, trip.shorter)):
            probes[each] = max(probes.get(each, 0), count)
    return trips, probes


def verdict(link: Part, trip: Trip, counts: Counts) -> Diagnosis | None:
    """It is lossy if the trip past it loses more than chance allows, given the trip that turns back before it."""
    own, before = counts[trip], counts[trip.shorter] if trip.shorter else None
    if before is None:
        is_lossy = own.lost >= MIN_LOST
    else:
        is_plain = own.lost >= LOST_PAST_CLEAN_LINKS and not before.lost
        is_lossy = is_plain or chance_of_excess(*own, *before) < BY_CHANCE
    if not is_lossy:
        return None
    low, high = interval(*own)
    share, least, most = (before.share, *interval(*before)) if before and before.lost else (0.0, 0.0, 0.0)
    loss = each_way(own.share, share)
    return Diagnosis("link", list(link), "lossy", loss, *own, each_way(low, most), each_way(high, least))


def one_way_trip(fabric: Fabric, link: Part, near: str, avoid: Collection[Part]) -> Trip | None:
    """From the host `near` to another, across that link and none other of `avoid`."""
    for trip in _trips_from(fabric, near):
        links = {link_between(fabric, *hop) for hop in trip.hops}
        if link in links and not any(each in avoid for each in links - {link}):
            return trip
    return None


def _trips_from(fabric: Fabric, source: str) -> Iterator[Trip]:
    leaf = fabric.hosts[source].leaf
    for target in sorted(fabric.agent_hosts, key=lambda host: fabric.hosts[host].leaf != leaf):
        for path in fabric.paths(source, target) if target != source else ():
            yield Trip(source, Path(path.plane, path.switches, 0.0), target)


def measurements(found: Diagnosis, trip: Trip, most: int) -> Probes:
    return dict.fromkeys((trip, trip.reverse), _enough(LOSSES_TO_MEASURE, 2 * found.loss or 1, most))


def measured(found: Diagnosis, trip: Trip, counts: Counts) -> Diagnosis:
    """`loss` is that of both directions together, unless one is clearly the worse."""
    a, b = found.nodes
    there, back = (trip, trip.reverse) if (a, b) in trip.hops else (trip.reverse, trip)
    both = Count(counts[there].sent + counts[back].sent, counts[there].lost + counts[back].lost)
    if not both.lost:  # the loss has ended, so the test's figure is all that there is
        return found
    better, worse = sorted((counts[there], counts[back]), key=lambda count: count.share)
    basis = worse if chance_of_excess(*worse, *better) < BY_CHANCE else both
    directions = []
    for source, target, count in ((a, b, counts[there]), (b, a, counts[back])):
        low, high = interval(*count)
        figures = {"loss": count.share, "loss_low": low, "loss_high": high}
        directions.append({"nodes": [source, target], **figures, **count._asdict()})
    return Diagnosis("link", found.nodes, "lossy", basis.share, *both, *interval(*basis), tuple(directions))
