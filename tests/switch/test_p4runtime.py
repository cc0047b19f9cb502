"""The server through p4runtime-shell's client. Most tests also run on BMv2, which sets the standard."""

import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue

import grpc
import pytest
from google.rpc import code_pb2
from p4.v1 import p4runtime_pb2 as p4rt
from p4runtime_sh.p4runtime import P4RuntimeWriteException
from switch import controllers as c
from switch.controllers import code_of, connected, forward, route, row

from mrclab.errors import MrclabError
from mrclab.switch.p4runtime import Server

Entity = p4rt.Entity
ONE = {"value": b"\1"}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return c.write_program(tmp_path_factory.mktemp("program"))


def test_the_pipeline_reads_back(client, program):
    assert client.api_version().startswith("1.")
    assert [table.preamble.id for table in client.get_p4info().tables] == [c.EXACT, c.LPM, c.ACL, c.FIXED]
    answer = client.stub.GetForwardingPipelineConfig(p4rt.GetForwardingPipelineConfigRequest(device_id=1))
    assert answer.config.p4_device_config == Path(program[1]).read_bytes()


def test_a_new_pipeline_starts_empty(client, program):
    client.change("INSERT", route(b"\1"))
    client.set_fwd_pipe_config(*program)
    assert client.get(row()) == []


def test_entries_of_every_kind_read_back(client):
    everything = [
        route(b"\1\0", 300, metadata=b"mine"),
        row(c.LPM, ("lpm", {"value": b"\xa0\0", "prefix_len": 4}), action=forward(2)),
        row(c.LPM, action=forward(3)),
        row(c.ACL, ("ternary", {"value": b"\0", "mask": b"\xf0"}), action=forward(4), priority=7),
        row(
            c.ACL,
            None,
            ("range", {"low": b"\0", "high": b"\x09"}),
            ("optional", ONE),
            action=forward(5),
            priority=1,
        ),
    ]
    assert client.change("INSERT", *everything) == ["OK"] * 5
    assert [e for e in client.get(row(0)) if e.table_entry.table_id != c.FIXED] == everything
    assert client.get(row(c.LPM)) == everything[1:3]
    assert client.get(everything[3]) == everything[3:4]
    assert len(client.get(row(c.FIXED))) == 1


def test_padded_byte_strings_name_the_same_entry_and_come_back_canonical(client):
    assert client.change("INSERT", route(b"\0\5", b"\0\2"), route(b"\5")) == ["OK", "ALREADY_EXISTS"]
    assert client.get(row()) == [route(b"\5", 2)]
    assert client.change("MODIFY", route(b"\5", 3), route(b"\6")) == ["OK", "NOT_FOUND"]
    assert client.get(row()) == [route(b"\5", 3)]
    assert client.change("DELETE", route(b"\5"), route(b"\5")) == ["OK", "NOT_FOUND"]


def test_each_bad_update_gets_its_own_code(client, embedded):
    invalid = [
        row(0x02000099, ("exact", ONE), action=forward(1)),
        row(c.EXACT, action=forward(1)),
        row(c.EXACT, ("exact", ONE)),
        row(c.EXACT, ("exact", ONE), ("exact", ONE), action=forward(1)),
        row(c.EXACT, ("ternary", {"value": b"\1", "mask": b"\1"}), action=forward(1)),
        route(b"\1", priority=1),
        route(b"\1", idle_timeout_ns=1),
        route(b"\1", action={"action": {"action_id": c.FORWARD}}),
        route(b"\1", action={"action": {"action_id": 0x01000099}}),
        route(b"\1", action={"action_profile_member_id": 1}),
        row(c.LPM, ("lpm", {"value": b"\1", "prefix_len": 4}), action=forward(1)),
        row(c.LPM, ("lpm", {"value": b"\0", "prefix_len": 0}), action=forward(1)),
        row(c.LPM, ("lpm", {"value": b"\0", "prefix_len": 17}), action=forward(1)),
        row(c.ACL, ("ternary", {"value": b"\1", "mask": b"\1"}), action=forward(1)),
        row(c.ACL, ("ternary", {"value": b"\3", "mask": b"\1"}), action=forward(1), priority=1),
        row(c.ACL, None, ("range", {"low": b"\2", "high": b"\1"}), action=forward(1), priority=1),
        row(c.EXACT, is_default_action=True, action=forward(1)),
        Entity(counter_entry={"counter_id": c.SEEN, "index": {"index": 1}}),
    ]
    assert client.change("INSERT", *invalid) == ["INVALID_ARGUMENT"] * len(invalid)
    fixed = row(c.FIXED, ("exact", {"value": b"\2"}), action={"action": {"action_id": c.IGNORE}})
    others = [  # the specification's code, and BMv2's
        (
            route(b"\1", action={"action": {"action_id": c.FALLBACK}}),
            "PERMISSION_DENIED",
            "PERMISSION_DENIED",
        ),
        (fixed, "PERMISSION_DENIED", "UNKNOWN"),
        (route(b"\1\0\0"), "OUT_OF_RANGE", "INVALID_ARGUMENT"),
        (route(b"\1", 512), "OUT_OF_RANGE", "INVALID_ARGUMENT"),
        (Entity(register_entry={"register_id": c.LAST}), "INVALID_ARGUMENT", "UNIMPLEMENTED"),
    ]
    codes = client.change("INSERT", *(entity for entity, _, _ in others))
    assert codes == [specified if embedded else bmv2 for _, specified, bmv2 in others]
    assert client.get(row()) == []
    full = "RESOURCE_EXHAUSTED" if embedded else "UNKNOWN"
    assert client.change("INSERT", *(route(bytes([i])) for i in range(5))) == ["OK"] * 4 + [full]


def test_the_clients_own_exception_shows_the_error(client):
    client.change("INSERT", route(b"\1"))
    with pytest.raises(P4RuntimeWriteException, match="At index 0: ALREADY_EXISTS"):
        client.write_update(p4rt.Update(type="INSERT", entity=route(b"\1")))


def test_default_entries(client):
    def default(table=c.EXACT, **more):
        return row(table, is_default_action=True, **more)

    assert client.change("MODIFY", default(action=forward(2))) == ["OK"]
    assert client.get(default()) == [default(action=forward(2))]
    assert client.change("MODIFY", default()) == ["OK"]
    assert client.get(default()) == [default(action={"action": {"action_id": c.FALLBACK}})]
    refused = default(c.LPM, action=forward(2)), default(action={"action": {"action_id": c.IGNORE}})
    assert client.change("MODIFY", *refused) == ["PERMISSION_DENIED"] * 2
    assert client.change("DELETE", default()) == ["INVALID_ARGUMENT"]


def echo(client):
    """Sends a packet through the pipeline and back to the controller."""
    packet = {"payload": b"abcd", "metadata": [{"metadata_id": 1, "value": b"\x12\x34"}]}
    client.stream_out_q.put(p4rt.StreamMessageRequest(packet=packet))
    return client.get_stream_packet("packet", timeout=5).packet


def test_packets_out_and_in_and_the_counters_that_they_move(client):
    entry = route(b"\x12\x34", c.CPU_PORT)
    client.change("INSERT", entry)
    packet = echo(client)
    assert (packet.payload, [item.value for item in packet.metadata]) == (b"abcd", [b"\1", b"\2\x34"])

    once = p4rt.CounterData(packet_count=1, byte_count=6)
    cells = [e.counter_entry for e in client.get(Entity(counter_entry={}))]
    assert [(cell.index.index, cell.data.packet_count) for cell in cells] == [(0, 0), (1, 0), (2, 0), (3, 1)]
    last = {"counter_id": c.SEEN, "index": {"index": 3}}
    assert client.get(Entity(counter_entry=last)) == [Entity(counter_entry=last | {"data": once})]
    assert client.change("MODIFY", Entity(counter_entry=last | {"data": {}})) == ["OK"]
    assert client.get(Entity(counter_entry=last))[0].counter_entry.data.byte_count == 0

    for wanted in entry, row():
        [found] = client.get(Entity(direct_counter_entry={"table_entry": wanted.table_entry}))
        assert found.direct_counter_entry.data == once
    assert client.get(row(counter_data={}))[0].table_entry.counter_data == once


def test_bad_reads(client, embedded):
    invalid = [
        row(0x02000099),
        Entity(counter_entry={"counter_id": c.HITS}),
        Entity(counter_entry={"counter_id": c.SEEN, "index": {"index": -1}}),
        Entity(direct_counter_entry={"table_entry": {"table_id": c.LPM}}),
    ]
    assert [code_of(client.get, entity) for entity in invalid] == ["INVALID_ARGUMENT"] * len(invalid)
    others = [  # the specification's code, and BMv2's
        (
            Entity(direct_counter_entry={"table_entry": route(b"\1").table_entry}),
            "NOT_FOUND",
            "INVALID_ARGUMENT",
        ),
        (Entity(counter_entry={"counter_id": c.SEEN, "index": {"index": 4}}), "OUT_OF_RANGE", "UNKNOWN"),
        (Entity(), "INVALID_ARGUMENT", "UNKNOWN"),
    ]
    codes = [code_of(client.get, entity) for entity, _, _ in others]
    assert codes == [specified if embedded else bmv2 for _, specified, bmv2 in others]


@pytest.fixture
def own(server, program):
    """A client of the embedded switch alone, for what BMv2 does not do as the specification says."""
    with connected(server.address) as controller:
        controller.set_fwd_pipe_config(*program)
        yield controller


def test_reads_are_filtered(own):
    ignore = {"action": {"action_id": c.IGNORE}}
    entries = [
        row(c.ACL, action=forward(1), priority=1, metadata=b"a"),
        row(c.ACL, action=ignore, priority=2, controller_metadata=7),
        row(c.ACL, None, None, ("optional", ONE), action=forward(2), priority=2),
    ]
    own.change("INSERT", *entries)
    assert own.get(row(c.ACL, priority=2)) == entries[1:]
    assert own.get(row(c.ACL, action={"action": {"action_id": c.FORWARD}})) == entries[::2]
    assert own.get(row(c.ACL, metadata=b"a")) == entries[:1]
    assert own.get(row(c.ACL, controller_metadata=7)) == entries[1:2]


def test_a_modify_leaves_what_it_does_not_give(own):
    data, key = {"packet_count": 3}, row(c.EXACT, ("exact", ONE))
    cell = {"counter_id": c.SEEN, "index": {"index": 1}}
    own.change("INSERT", route(b"\1", counter_data=data))
    own.change("MODIFY", Entity(counter_entry=cell | {"data": data}))
    bare = Entity(counter_entry=cell), Entity(direct_counter_entry={"table_entry": key.table_entry}), key
    assert own.change("MODIFY", *bare) == ["OK"] * 3
    assert own.get(bare[0]) == [Entity(counter_entry=cell | {"data": data})]
    assert own.get(row(counter_data={})) == [route(b"\1", counter_data=data)]


def test_registers(own, server):
    def cell(index=None, **data):
        place = {} if index is None else {"index": {"index": index}}
        return Entity(register_entry={"register_id": c.LAST, "data": data, **place})

    assert own.change("MODIFY", cell(bitstring=b"\7"), cell(1, bitstring=b"\0\xff")) == ["OK"] * 2
    assert server.devices[1].switch.register_cells("last") == {0: 7, 1: 255}
    assert own.get(Entity(register_entry={})) == [cell(0, bitstring=b"\7"), cell(1, bitstring=b"\xff")]
    bad = cell(2, bitstring=b"\1"), cell(0, bitstring=b"\1\0"), cell(0, bitstring=b""), cell(0, bool=True)
    assert own.change("MODIFY", *bad) == ["OUT_OF_RANGE"] * 3 + ["INVALID_ARGUMENT"]


def test_a_saved_pipeline_is_filled_while_the_old_one_forwards(own, server):
    def send(action, **more):
        request = p4rt.SetForwardingPipelineConfigRequest(
            device_id=1, election_id={"low": 1}, action=action, **more
        )
        return code_of(own.stub.SetForwardingPipelineConfig, request)

    def port():
        return server.devices[1].process(b"\0\1ab", 0, 0)[0][0]

    config = own.stub.GetForwardingPipelineConfig(p4rt.GetForwardingPipelineConfigRequest(device_id=1)).config
    own.change("INSERT", route(b"\1", 5))
    assert [send("COMMIT"), send("VERIFY_AND_SAVE"), send("VERIFY_AND_SAVE", config=config)] == [
        "NOT_FOUND",
        "INVALID_ARGUMENT",
        "OK",
    ]
    assert (own.change("INSERT", route(b"\1", 6)), port()) == (["OK"], 5)
    assert (send("COMMIT", config=config), port()) == ("INVALID_ARGUMENT", 5)
    assert (send("COMMIT"), port()) == ("OK", 6)


def test_a_fresh_switch_has_no_config(server):
    with connected(server.address) as client:
        answer = client.stub.GetForwardingPipelineConfig(p4rt.GetForwardingPipelineConfigRequest(device_id=1))
    assert not answer.HasField("config")


def test_each_role_has_a_primary_and_no_election_id_never_is(own, server):
    with ExitStack() as stack:

        def join(**arbitration):
            outbox = SimpleQueue()
            outbox.put(p4rt.StreamMessageRequest(arbitration={"device_id": 1, **arbitration}))
            stack.callback(outbox.put, None)
            stream = own.stub.StreamChannel(iter(outbox.get, None), timeout=10)
            stack.callback(stream.cancel)
            return code_pb2.Code.Name(next(stream).arbitration.status.code)

        def write(role, **more):
            return code_of(own.stub.Write, p4rt.WriteRequest(device_id=1, role=role, **more))

        first = {"election_id": {"low": 1}}
        assert write("acl", **first) == "NOT_FOUND"
        assert (join(role={"name": "acl"}), write("acl")) == ("NOT_FOUND", "PERMISSION_DENIED")
        assert (join(role={"name": "acl"}, **first), join()) == ("OK", "ALREADY_EXISTS")
        assert [write("acl", **first), write("", **first), write("")] == ["OK", "OK", "PERMISSION_DENIED"]
        assert code_of(lambda: join(role={"name": "x", "config": {"value": b"?"}})) == "INVALID_ARGUMENT"


def test_meters(client):
    config = {"cir": 1_000_000, "cburst": 2, "pir": 2_000_000, "pburst": 4}
    meter = Entity(meter_entry={"meter_id": c.LIMIT, "index": {"index": 1}, "config": config})
    assert client.change("MODIFY", meter) == ["OK"]
    unset = Entity(meter_entry={"meter_id": c.LIMIT, "index": {"index": 0}})
    assert client.get(Entity(meter_entry={"meter_id": c.LIMIT})) == [unset, meter]


@pytest.mark.parametrize(
    ("kind", "id_name"),
    [("multicast_group_entry", "multicast_group_id"), ("clone_session_entry", "session_id")],
)
def test_multicast_groups_and_clone_sessions(client, kind, id_name):
    def group(number, *ports):
        replicas = [{"egress_port": port, "instance": 1} for port in ports]
        return Entity(packet_replication_engine_entry={kind: {id_name: number, "replicas": replicas}})

    codes = client.change("INSERT", group(1, 2), group(1), group(0), group(2, 3, 3))
    assert codes == ["OK", "ALREADY_EXISTS", "INVALID_ARGUMENT", "INVALID_ARGUMENT"]
    assert client.change("MODIFY", group(1, 4)) == ["OK"]
    assert client.get(group(0)) == [group(1, 4)]
    assert client.change("DELETE", group(1), group(1)) == ["OK", "NOT_FOUND"]


def test_only_the_highest_election_id_may_write(client, address, program):
    def announced():
        update = client.get_stream_packet("arbitration", timeout=5).arbitration
        return update.election_id.high, update.status.code

    with connected(address, election_id=(1, 0)) as usurper:
        assert announced() == (1, grpc.StatusCode.ALREADY_EXISTS.value[0])
        assert code_of(client.change, "INSERT", route(b"\1")) == "PERMISSION_DENIED"
        assert code_of(client.set_fwd_pipe_config, *program) == "PERMISSION_DENIED"
        assert usurper.change("INSERT", route(b"\1")) == ["OK"]
        assert client.get(row()) == [route(b"\1")]
    assert announced() == (0, 0)
    assert client.change("DELETE", route(b"\1")) == ["OK"]
    twin = p4rt.StreamMessageRequest(arbitration={"device_id": 1, "election_id": {"low": 1}})
    assert code_of(list, client.stub.StreamChannel(iter([twin]))) == "INVALID_ARGUMENT"


def test_many_devices_share_one_address_and_nothing_else(server, program):
    with ExitStack() as stack:
        clients = [stack.enter_context(connected(server.address, number)) for number in server.devices]
        assert code_of(clients[0].get, row()) == "FAILED_PRECONDITION"
        for client in clients[0], clients[-1]:
            client.set_fwd_pipe_config(*program)
            client.change("INSERT", route(b"\1", client.device_id))
        ports = {n: [port for port, _, _ in d.process(b"\0\1ab", 0, 0)] for n, d in server.devices.items()}
        assert {number: found for number, found in ports.items() if found} == {1: [1], 40: [40]}
        clients[0].device_id = 99
        assert code_of(clients[0].get, row()) == "NOT_FOUND"


def test_a_refused_pipeline_says_why_and_leaves_the_old_one(server, program, tmp_path):
    (tmp_path / "bad.json").write_text(Path(program[1]).read_text().replace('"count"', '"teleport"'))
    (tmp_path / "bad.txtpb").write_text(c.P4INFO.replace("I.lpm", "I.lmp"))
    with connected(server.address) as client:
        client.set_fwd_pipe_config(*program)
        client.change("INSERT", route(b"\1"))
        with pytest.raises(Exception, match=r"INVALID_ARGUMENT.*the primitive 'teleport'"):
            client.set_fwd_pipe_config(program[0], tmp_path / "bad.json")
        with pytest.raises(Exception, match=r"INVALID_ARGUMENT.*no table called 'I.lmp'"):
            client.set_fwd_pipe_config(tmp_path / "bad.txtpb", program[1])
        assert (
            code_of(client.channel.unary_unary("/p4.v1.P4Runtime/Write"), b"\x22\x7f") == "INVALID_ARGUMENT"
        )
        assert client.get(row()) == [route(b"\1")]


def test_an_address_in_use_is_an_error(server):
    with pytest.raises(MrclabError, match="in use"):
        Server(server.address, [])


def test_the_interactive_shell(server, program, tmp_path):
    typed = [
        "entry = table_entry['I.exact'](action='I.forward')",
        "entry.match['h.to'] = '5'",
        "entry.action['port'] = '3'",
        "entry.insert()",
        "print('read', [e.action.action_name for e in table_entry['I.exact'].read()])",
        "print('cells', len(list(counter_entry['I.seen'].read())))",
        "exit",
    ]
    command = [
        sys.executable,
        "-m",
        "p4runtime_sh",
        "--grpc-addr",
        server.address,
        "--config",
        ",".join(program),
    ]
    environment = {"HOME": str(tmp_path), "IPYTHONDIR": str(tmp_path)}
    done = subprocess.run(
        command, input="\n".join(typed), capture_output=True, text=True, env=environment, timeout=60
    )
    assert "read ['I.forward']" in done.stdout, done.stdout + done.stderr
    assert "cells 4" in done.stdout
    assert server.devices[1].process(b"\0\5ab", 0, 0) == ((3, 0, b"\0\5ab"),)
