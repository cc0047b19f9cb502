"""Routing anew only the QPs that may have moved gives what routing all of them would."""

import numpy as np
import pytest

from mrclab.engines.flow.ecmp import ClosRouter
from mrclab.engines.flow.hashed import Hashed
from mrclab.engines.flow.limits import Rows
from mrclab.engines.flow.network import network_of
from mrclab.engines.flow.spread import Condition
from mrclab.engines.flow.streams import Streams
from mrclab.fabric.topology import Topology
from mrclab.runs.fluid.bench import fabric_for
from mrclab.spec.transport import TransportSpec

TALL = {"planes": 2, "pods": 3, "leaves": 2, "spines": 2, "cores": 6, "hosts_per_leaf": 2}
SHAPES = [
    {"planes": 2, "leaves": 6, "spines": 3, "hosts_per_leaf": 2},
    pytest.param(TALL | {"kind": "three-tier"}, marks=pytest.mark.slow),
    pytest.param(TALL | {"kind": "four-tier", "halls": 3, "tops": 18}, marks=pytest.mark.slow),
]


class Thorough(Hashed):
    def _may_move(self, condition):
        return np.arange(len(self._homes))


@pytest.mark.parametrize("shape", SHAPES)
def test_it_misses_no_qp(shape):
    rng = np.random.default_rng(1)
    network = network_of(fabric_for(Topology.check(shape), TransportSpec()))
    streams, sources = Streams(network), rng.integers(network.hosts, size=200)
    targets = (sources + rng.integers(1, network.hosts, size=200)) % network.hosts
    streams.add_each(sources, targets, np.ones(200, np.int64))
    quick, thorough = (
        each(network, streams.connect(), ClosRouter(network), 4, 1, {}) for each in (Hashed, Thorough)
    )
    for links in rng.choice([1, 2, 4, 16, 40], 40):
        condition, wires = Condition(network), rng.integers(len(network.rates), size=links)
        condition.withdrawn = np.union1d(wires, wires ^ 1)
        found, wanted = (Rows.joined(each.rows(condition)).times.toarray() for each in (quick, thorough))
        assert np.unique(found.round(12), axis=0) == pytest.approx(np.unique(wanted.round(12), axis=0))
