"""A P4Runtime controller for the tests, on p4runtime-shell's client, and a program for it to control."""

from contextlib import contextmanager

import grpc
from google.rpc import code_pb2, status_pb2
from p4.v1 import p4runtime_pb2 as p4rt
from p4runtime_sh.p4runtime import P4RuntimeClient
from switch.programs import Program, assign, call, op, typed, when

CPU_PORT = 255
# The top byte of an id says what kind of thing it names.
FORWARD, IGNORE, FALLBACK = (0x01000001 + i for i in range(3))
EXACT, LPM, ACL, FIXED = (0x02000001 + i for i in range(4))
SEEN, HITS, LIMIT, LAST = 0x12000001, 0x13000001, 0x14000001, 0x16000001

P4INFO = f"""
pkg_info {{ arch: "v1model" }}
actions {{ preamble {{ id: {FORWARD} name: "I.forward" }} params {{ id: 1 name: "port" bitwidth: 9 }} }}
actions {{ preamble {{ id: {IGNORE} name: "I.ignore" }} }}
actions {{ preamble {{ id: {FALLBACK} name: "I.fallback" }} }}
tables {{ preamble {{ id: {EXACT} name: "I.exact" }} size: 4 direct_resource_ids: {HITS}
  match_fields {{ id: 1 name: "h.to" bitwidth: 16 match_type: EXACT }}
  action_refs {{ id: {FORWARD} }} action_refs {{ id: {IGNORE} scope: TABLE_ONLY }}
  action_refs {{ id: {FALLBACK} scope: DEFAULT_ONLY }} }}
tables {{ preamble {{ id: {LPM} name: "I.lpm" }} size: 64 const_default_action_id: {IGNORE}
  match_fields {{ id: 1 name: "h.to" bitwidth: 16 match_type: LPM }}
  action_refs {{ id: {FORWARD} }} action_refs {{ id: {IGNORE} }} }}
tables {{ preamble {{ id: {ACL} name: "I.acl" }} size: 64
  match_fields {{ id: 1 name: "h.to" bitwidth: 16 match_type: TERNARY }}
  match_fields {{ id: 2 name: "h.size" bitwidth: 16 match_type: RANGE }}
  match_fields {{ id: 3 name: "std.ingress_port" bitwidth: 9 match_type: OPTIONAL }}
  action_refs {{ id: {FORWARD} }} action_refs {{ id: {IGNORE} }} }}
tables {{ preamble {{ id: {FIXED} name: "I.fixed" }} size: 64 is_const_table: true
  match_fields {{ id: 1 name: "h.to" bitwidth: 16 match_type: EXACT }} action_refs {{ id: {IGNORE} }} }}
counters {{ preamble {{ id: {SEEN} name: "I.seen" }} spec {{ unit: BOTH }} size: 4 }}
direct_counters {{ preamble {{ id: {HITS} name: "I.hits" }} spec {{ unit: BOTH }} direct_table_id: {EXACT} }}
meters {{ preamble {{ id: {LIMIT} name: "I.limit" }} spec {{ unit: PACKETS }} size: 2 }}
registers {{ preamble {{ id: {LAST} name: "I.last" }}
  type_spec {{ bitstring {{ bit {{ bitwidth: 8 }} }} }} size: 2 }}
controller_packet_metadata {{ preamble {{ id: 0x04000001 name: "packet_in" }}
  metadata {{ id: 1 name: "high" bitwidth: 4 }} metadata {{ id: 2 name: "low" bitwidth: 12 }} }}
controller_packet_metadata {{ preamble {{ id: 0x04000002 name: "packet_out" }}
  metadata {{ id: 1 name: "to" bitwidth: 16 }} }}
"""


def write_program(folder):
    """It forwards by the first two bytes of a frame, and drops a frame that no table knows."""
    program = Program(h={"to": 16, "size": 16})
    forward = program.action("I.forward", [assign("std.egress_spec", typed("runtime_data", 0))], port=9)
    ignore, fallback = program.action("I.ignore", []), program.action("I.fallback", [])
    program.add("counter_arrays", "I.seen", size=4, is_direct=False)
    program.add("counter_arrays", "I.hits", is_direct=True, binding="I.exact")
    program.add("meter_arrays", "I.limit", type="packets", rate_count=2, size=2, is_direct=False)
    program.add("register_arrays", "I.last", size=2, bitwidth=8)
    acl = {"h.to": "ternary", "h.size": "range", "std.ingress_port": "ternary"}
    fixed = {"match_key": [{"match_type": "exact", "key": "0x0001"}]}
    fixed["action_entry"] = {"action_id": ignore[1], "action_data": []}
    program.ingress = [
        assign("std.egress_spec", 511),
        when(op("==", "h.to", 0xDEAD), [call("assert", 0)]),
        call("count", typed("counter_array", "I.seen"), op("&", "std.ingress_port", 3)),
        program.table(
            "I.exact", {"h.to": "exact"}, [forward, ignore, fallback], with_counters=True, max_size=4
        ),
        program.table("I.lpm", {"h.to": "lpm"}, [forward, ignore], const_default=True),
        program.table("I.acl", acl, [forward, ignore]),
        program.table("I.fixed", {"h.to": "exact"}, [ignore], entries=[fixed]),
    ]
    (folder / "test.txtpb").write_text(P4INFO)
    (folder / "test.json").write_text(program.text())
    return str(folder / "test.txtpb"), str(folder / "test.json")


def forward(port):
    value = port if isinstance(port, bytes) else port.to_bytes(2).lstrip(b"\0")
    return {"action": {"action_id": FORWARD, "params": [{"param_id": 1, "value": value}]}}


def row(table=EXACT, *match, **more):
    """A table entry. Each match is (kind, its members), and they take the field ids from 1 on."""
    fields = [{"field_id": i, m[0]: m[1]} for i, m in enumerate(match, start=1) if m]
    return p4rt.Entity(table_entry={"table_id": table, "match": fields, **more})


def route(to, port=1, **more):
    return row(EXACT, ("exact", {"value": to}), **{"action": forward(port), **more})


class Controller(P4RuntimeClient):
    def change(self, kind, *entities):
        """The name of the status that each update got."""
        request = p4rt.WriteRequest(updates=[{"type": kind, "entity": entity} for entity in entities])
        request.device_id = self.device_id
        request.election_id.high, request.election_id.low = self.election_id
        try:
            self.stub.Write(request)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNKNOWN:
                raise
            status = status_pb2.Status.FromString(dict(error.trailing_metadata())["grpc-status-details-bin"])
            return [code_pb2.Code.Name(p4rt.Error.FromString(e.value).canonical_code) for e in status.details]
        return ["OK"] * len(entities)

    def get(self, entity):
        return [found for response in self.read_one(entity) for found in response.entities]


@contextmanager
def connected(address, device_id=1, election_id=(0, 1)):
    controller = Controller(device_id, address, election_id)
    try:
        yield controller
    finally:
        controller.tear_down()


def code_of(function, *args):
    try:
        function(*args)
    except Exception as error:
        return getattr(error, "grpc_error", error).code().name
    return "OK"
