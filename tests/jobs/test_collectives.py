import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mrclab
from mrclab.hosts.memory import Region
from mrclab.hosts.verbs import Write
from mrclab.hosts.work import messages
from mrclab.hosts.work.tensor import Tensor
from mrclab.workloads import graph
from mrclab.workloads.graph import work
from mrclab.workloads.graph.exchange import MAX_WRITE_BYTES, Exchange, Put, length

EIGHT = {"planes": 2, "leaves": 2, "spines": 4, "hosts_per_leaf": 4, "link_rate": "100G"}
TREE = {"pattern": "allreduce", "algorithm": "tree"}
KINDS = [
    graph.RingAllReduce,
    graph.TreeAllReduce,
    graph.AllGather,
    graph.ReduceScatter,
    graph.Broadcast,
    graph.AllToAll,
]


def run(entry, topology=EIGHT, **keys):
    return mrclab.run({"topology": topology, "engine": "sim", "traffic": [entry], **keys})


def sent_by_host(result):
    hosts = result.jobs[0].hosts
    return [sum(flow.bytes for flow in result.flows if flow.source == host) for host in hosts]


# With 8 hosts, in units of the size: what each sends, and what the busiest link carries.
@pytest.mark.parametrize(
    ("entry", "sent", "busiest"),
    [
        ({"pattern": "allreduce"}, [2 * 7 / 8] * 8, 2 * 7 / 8),
        ({"pattern": "allgather"}, [7 / 8] * 8, 7 / 8),
        ({"pattern": "reducescatter"}, [7 / 8] * 8, 7 / 8),
        ({"pattern": "alltoall"}, [7 / 8] * 8, 7 / 8),
        ({"pattern": "broadcast"}, [1] * 7 + [0], 1),
        ({"pattern": "sendrecv"}, [1] * 8, 1),
        # Half of the tensor goes each way along each of two trees' 7 edges. Their roots have one child.
        (TREE, [1, 2, 2, 2, 2, 2, 2, 1], 2),
    ],
    ids=lambda value: "-".join(value.values()) if isinstance(value, dict) else "",
)
def test_bytes_and_time_are_the_textbooks(entry, sent, busiest):
    size = 2**24 if entry["pattern"] == "broadcast" else 2**22
    result = run(entry | {"size": size}, EIGHT | {"planes": 1, "link_rate": "10G"})
    assert result.jobs[0].verified and sent_by_host(result) == [size * each for each in sent]
    # In a tree two senders meet at every parent, and congestion control does not keep its link quite full.
    assert 1 < result.jobs[0].seconds / (8 * size * busiest / 10e9) < (1.25 if entry == TREE else 1.1)


def test_an_uneven_alltoall_is_as_slow_as_its_busiest_receiver():
    result = run({"pattern": "alltoall", "size": "4MiB", "shares": [9, 1, 1, 1, 1, 1, 1, 1]})
    assert result.jobs[0].verified and sent_by_host(result) == [7 * 2**18] + [15 * 2**18] * 7
    assert 1 < result.jobs[0].seconds / (8 * 7 * 9 * 2**18 / 200e9) < 1.15


def test_an_alltoall_from_a_table_connects_only_the_pairs_that_send():
    result = run({"pattern": "alltoall", "hosts": "h1 h2 h5", "sizes": [[7, "1kB", 0], [0, 0, 3], [0, 0, 0]]})
    assert result.jobs[0].verified
    assert [(flow.source, flow.target, flow.bytes) for flow in result.flows] == [
        ("h1", "h2", 1000),
        ("h2", "h5", 3),
    ]


@pytest.mark.parametrize("transport", ["mrc", "roce", "metaroce"])
@pytest.mark.parametrize(
    "entry", [{"pattern": word} for word in ("allreduce", "allgather", "reducescatter", "broadcast")] + [TREE]
)
def test_what_each_host_ends_with_is_what_numpy_makes_of_their_tensors(entry, transport, monkeypatch):
    size, ends, holds = 5 * 40_000, {}, Tensor.holds

    def note(tensor, result):
        began = Tensor(tensor._rank, tensor._seed, True).read((0, size))
        ended = bytearray(began)
        for start, (end, numbers) in tensor._held.items():
            ended[start:end] = numbers
        ends[tensor._rank] = np.frombuffer(began, np.uint8), np.frombuffer(ended, np.uint8)
        return holds(tensor, result)

    monkeypatch.setattr(Tensor, "holds", note)
    assert run(entry | {"size": size, "hosts": "h1 h5 h2 h6 h3"}, transport=transport).jobs[0].verified
    began, ended = (np.array(each) for each in zip(*(ends[rank] for rank in range(5)), strict=True))
    assert len({row.tobytes() for row in began}) == 5
    total, own = began.sum(axis=0, dtype=np.uint8), np.arange(5)
    if entry["pattern"] == "reducescatter":
        assert (ended.reshape(5, 5, -1)[own, own].ravel() == total).all()
    else:
        gathered = began.reshape(5, 5, -1)[own, own].ravel()
        wanted = {"allreduce": total, "allgather": gathered, "broadcast": began[0]}[entry["pattern"]]
        assert (ended == wanted).all()


@pytest.mark.parametrize("held_bytes", [0, work.MAX_HELD_BYTES], ids=["large", "small"])
@pytest.mark.parametrize("offset", [0, 5000], ids=["start", "middle"])
def test_one_wrong_byte_is_noticed(held_bytes, offset, monkeypatch):
    monkeypatch.setattr(work, "MAX_HELD_BYTES", held_bytes)
    entry, spoilt = {"pattern": "allreduce", "size": "64KiB"}, []
    assert run(entry).passed

    class Spoilt(Region):
        def __init__(self, payload):
            self.payload = payload

        def read(self, start, count):
            data = bytearray(self.payload.read(start, count))
            if start <= offset < start + count and not spoilt:
                spoilt.append(start)
                data[offset - start] ^= 1
            return bytes(data)

    monkeypatch.setattr(messages, "Write", lambda payload, *rest: Write(Spoilt(payload), *rest))
    result = run(entry)
    assert result.jobs[0].completed and not result.jobs[0].verified and not result.passed


def test_a_large_collective_that_forgets_to_add_is_noticed(monkeypatch):
    monkeypatch.setattr(work, "MAX_HELD_BYTES", 0)
    monkeypatch.setattr(Tensor, "add", Tensor.write)
    assert not run({"pattern": "allreduce", "size": "64KiB"}).jobs[0].verified


@pytest.mark.slow
def test_tensors_of_over_4gib_take_no_memory():
    node = EIGHT | {"node": {"gpus": 4, "link_rate": "3600G"}}
    run({"pattern": "allgather", "size": "1MiB"}, node)
    tracemalloc.start()
    result = run({"pattern": "allgather", "hosts": "h1 h2", "size": 2**31 + 2**20}, node)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.jobs[0].verified and sent_by_host(result) == [2**30 + 2**19] * 2 and peak < 50e6


@settings(max_examples=150)
@given(
    kind=st.sampled_from(KINDS),
    members=st.integers(2, 13),
    size=st.integers(0, 10**6) | st.integers(2**30 - 8, 2**30 + 8) | st.integers(2**32, 2**35),
)
def test_every_put_is_taken_and_fits_a_write(kind, members, size):
    exchange, puts, takes = kind(range(members), size), {}, {}
    for member in range(members):
        assert exchange.volumes(member, 4096) == Exchange.volumes(exchange, member, 4096)
        for lane in exchange.lanes(member, 4096):
            for move in lane:
                assert length(move.span) <= MAX_WRITE_BYTES
                if isinstance(move, Put):
                    puts.setdefault((member, move.member, move.channel), []).append(move.span)
                else:
                    takes.setdefault((move.member, member, move.channel), []).append(move.span)
    assert puts == takes


@pytest.mark.parametrize("members", range(2, 40))
def test_no_host_of_a_tree_sends_over_twice_the_tensor(members):
    tree = graph.TreeAllReduce(range(members), 800)
    sent = [sum(each.bytes for each in tree.volumes(member, 4096).values()) for member in range(members)]
    assert max(sent) <= 2 * 800 and sum(sent) == 2 * (members - 1) * 800
