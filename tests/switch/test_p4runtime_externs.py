"""Action profiles, digests and idle timeouts over P4Runtime. BMv2 must give the same answers."""

import pytest
from p4.v1 import p4runtime_pb2 as p4rt
from switch import learner
from switch.controllers import code_of, connected, row
from switch.learner import (
    AGEING,
    LEARNT,
    PROFILE,
    SEEN,
    SHARED,
    SPREAD,
    entry,
    group,
    mark,
    marks,
    member,
    one_shot,
)

from mrclab.bindings import p4info_pb2
from mrclab.switch.p4runtime.data import DataType
from mrclab.switch.p4runtime.status import StatusError

Entity = p4rt.Entity
MEMBERS, GROUPS = Entity(action_profile_member={}), Entity(action_profile_group={})
SECOND_NS = 10**9


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return learner.write_program(tmp_path_factory.mktemp("program"))


def write(client, kind, *entities):
    assert client.change(kind, *entities) == ["OK"] * len(entities)


def test_a_group_picks_the_member_that_bmv2_does_through_every_change(client):
    write(client, "INSERT", member(3), member(1), member(2), member(4))
    write(client, "INSERT", group(1, {2: 2, 1: 3, 3: 1}))
    write(client, "INSERT", entry(SPREAD, 1, {"action_profile_group_id": 1}))
    seen = [marks(client, 1)]
    write(client, "MODIFY", group(1, {2: 2, 4: 2}))
    seen.append(marks(client, 1))
    write(client, "DELETE", member(3))
    write(client, "INSERT", member(5))
    write(client, "MODIFY", group(1, {2: 2, 4: 1, 5: 2}), member(2, 7))
    seen.append(marks(client, 1))
    assert seen == ["3112131113312112", "2442422442242442", "5545755775575555"]


def test_an_action_set_picks_the_action_that_bmv2_does_and_reads_back_whole(client):
    write(client, "INSERT", one_shot(1, {1: 1, 2: 1}), one_shot(2, {3: 2, 4: 1}))
    seen = [marks(client, 2)]
    write(client, "DELETE", entry(SPREAD, 1))
    assert client.change("INSERT", one_shot(2, {9: 1})) == ["ALREADY_EXISTS"]
    write(client, "MODIFY", changed := one_shot(2, {5: 1, 6: 3, 7: 1}))
    assert [*seen, marks(client, 2), marks(client, 1, [0])] == ["3334333333334334", "5565655776575556", "0"]
    assert client.get(row(SPREAD)) == [changed]
    assert client.change("INSERT", member(1)) == ["INVALID_ARGUMENT"]
    write(client, "DELETE", changed)
    write(client, "INSERT", member(1))
    assert client.change("INSERT", changed) == ["INVALID_ARGUMENT"]


def test_entries_share_a_member_of_a_profile(client):
    entries = [entry(SHARED, to, {"action_profile_member_id": 1}) for to in (1, 2)]
    write(client, "INSERT", member(1, profile=PROFILE))
    write(client, "INSERT", *entries)
    write(client, "MODIFY", member(1, 8, PROFILE))
    assert [marks(client, to, [0]) for to in (1, 2, 3)] == ["8", "8", "0"]
    assert (client.get(row(SHARED)), client.get(MEMBERS)) == (entries, [member(1, 8, PROFILE)])


def test_members_and_groups_are_checked(server, program):
    with connected(server.address) as client:
        client.set_fwd_pipe_config(*program)
        used = entry(SPREAD, 1, {"action_profile_group_id": 1})
        assert client.change("INSERT", one_shot(1, {1: 1}, watch_port=b"\1")) == ["UNIMPLEMENTED"]
        write(client, "INSERT", member(1), group(1, {1: 2}, max_size=4), used)
        write(client, "INSERT", member(1, profile=PROFILE), member(2, profile=PROFILE))
        refused = {
            "ALREADY_EXISTS": [member(1), group(1, {})],
            "NOT_FOUND": [group(2, {7: 1}), entry(SPREAD, 2, {"action_profile_member_id": 7})],
            "RESOURCE_EXHAUSTED": [
                group(2, {1: 17}),
                group(2, {1: 3}, max_size=2),
                member(3, profile=PROFILE),
            ],
            "INVALID_ARGUMENT": [
                member(0, 1),
                group(2, {1: 0}),
                group(2, {1: 1}, max_size=17),
                group(2, {1: 1}, PROFILE),
                one_shot(2, {1: 1}, SHARED),
                entry(SPREAD, 2, {"action": mark(1)}),
            ],
        }
        for code, entities in refused.items():
            assert client.change("INSERT", *entities) == [code] * len(entities)
        assert client.get(GROUPS) == [group(1, {1: 2}, max_size=4)]
        assert client.change("DELETE", member(1), group(1, {})) == ["FAILED_PRECONDITION"] * 2
        write(client, "MODIFY", group(1, {}))
        assert server.devices[1].process(b"\1\0\0", 0, 0)[0][2] == b"\1\0\0"
        write(client, "DELETE", member(1), used, group(1, {}))


@pytest.mark.parametrize("address", ["embedded"], indirect=True)
def test_a_value_set_steers_the_parser(client):
    def special(*members):
        members = [row(0, *member).table_entry.match for member in members]
        return Entity(
            value_set_entry={"value_set_id": learner.SPECIAL, "members": [{"match": m} for m in members]}
        )

    odd = None, ("ternary", {"value": b"\1", "mask": b"\1"})
    low = (("range", {"low": b"\2", "high": b"\3"}),)
    assert marks(client, 2, range(4)) == "0000"
    write(client, "MODIFY", special(odd, low))
    assert [marks(client, to, range(4)) for to in (1, 2, 3, 4)] == ["0101", "1111", "1111", "0101"]
    assert client.change("MODIFY", special(odd, odd), special(odd, low, ())) == [
        "ALREADY_EXISTS",
        "RESOURCE_EXHAUSTED",
    ]
    assert client.get(Entity(value_set_entry={})) == [special(odd, low)]
    write(client, "MODIFY", special())
    assert marks(client, 2, range(4)) == "0000"


def digest_entry(**config):
    return Entity(digest_entry={"digest_id": SEEN, "config": config})


def next_digest(client):
    """Its list id, and the flows in it."""
    found = client.get_stream_packet("digest", timeout=10).digest
    assert all(data.struct.members[1].bitstring == b"\xff" for data in found.data)
    return found.list_id, [data.struct.members[0].bitstring[0] for data in found.data]


def test_a_digest_is_not_repeated_until_it_is_acknowledged(client, embedded):
    enabled = digest_entry(max_list_size=1, ack_timeout_ns=60 * SECOND_NS)
    assert client.change("MODIFY", enabled) == ["NOT_FOUND"]
    assert code_of(client.get, enabled) == "NOT_FOUND"
    assert client.change("INSERT", enabled, enabled) == ["OK", "ALREADY_EXISTS"]
    assert client.get(digest_entry()) == [enabled]
    marks(client, LEARNT, [5])
    list_id, flows = next_digest(client)
    marks(client, LEARNT, [5, 6])
    assert (flows, next_digest(client)[1]) == ([5], [6])
    if embedded:  # BMv2 sometimes goes on holding the values back after their acknowledgement
        client.stream_out_q.put(p4rt.StreamMessageRequest(digest_ack={"digest_id": SEEN, "list_id": list_id}))
        marks(client, LEARNT, [6, 5])
        assert next_digest(client)[1] == [5]
    assert client.change("DELETE", enabled, enabled) == ["OK", "NOT_FOUND"]


@pytest.mark.parametrize("address", ["embedded"], indirect=True)
def test_digests_wait_for_a_full_list_or_the_timeout(client):
    write(client, "INSERT", digest_entry(max_list_size=3, max_timeout_ns=60 * SECOND_NS))
    marks(client, LEARNT, [1, 1, 2, 3])
    assert next_digest(client) == (1, [1, 2, 3])
    write(client, "MODIFY", digest_entry(max_list_size=3, max_timeout_ns=SECOND_NS // 100))
    marks(client, LEARNT, [1])
    assert next_digest(client) == (2, [1])


def test_an_idle_entry_is_reported_again_and_again(client):
    action, timeout_ns = {"action": mark(1)}, SECOND_NS // 20
    notes = {"idle_timeout_ns": timeout_ns, "controller_metadata": 7}
    entries = [entry(AGEING, 1, action, **notes), entry(AGEING, 2, action)]
    write(client, "INSERT", *entries)
    for _ in range(2):
        told = client.get_stream_packet("idle_timeout_notification", timeout=10).idle_timeout_notification
        assert list(told.table_entry) == [entry(AGEING, 1, **notes).table_entry]
    assert client.get(row(AGEING)) == entries
    assert marks(client, 2, [0]) == "1"
    idle, hit = (e.table_entry.time_since_last_hit for e in client.get(row(AGEING, time_since_last_hit={})))
    assert idle.elapsed_ns - hit.elapsed_ns >= timeout_ns
    assert code_of(client.get, row(SPREAD, time_since_last_hit={})) == "INVALID_ARGUMENT"


@pytest.mark.parametrize(
    ("bits", "data"), [(0, b"\0"), (0x80, b"\0\x80"), (0xF80, b"\x80"), (0x800, b"\xf8\0")]
)
def test_a_signed_value_is_sign_extended(bits, data):
    spec = p4info_pb2.Register(type_spec={"bitstring": {"int": {"bitwidth": 12}}}).type_spec
    int12, message = DataType(spec, p4info_pb2.P4Info().type_info, "r"), p4rt.RegisterEntry().data
    int12.encode(iter([bits]), message)
    assert (message.bitstring, int12.decode(message)) == (data, bits)
    message.bitstring = b"\x08\0"
    with pytest.raises(StatusError, match="fits in 12 bits"):
        int12.decode(message)
