"""A program with a selector, a profile, a digest and idle timeouts, that sends every frame to the controller.

A frame is `to`, `flow` and `mark`, a byte each. The action that it meets writes the mark, and so does
the parser for a frame in its value set.
"""

from p4.v1 import p4runtime_pb2 as p4rt
from switch.controllers import CPU_PORT, row
from switch.programs import Program, assign, call, extract, op, typed, when

MARK, NOTHING = 0x01000001, 0x01000002
SPREAD, SHARED, AGEING = (0x02000001 + i for i in range(3))
SELECTOR, PROFILE, SEEN = 0x11000001, 0x11000002, 0x17000001
SPECIAL = 0x03000001
LEARNT = 9  # the `to` that sends a digest

_BODY = f"""size: 64 match_fields {{ id: 1 name: "h.to" bitwidth: 8 match_type: EXACT }}
  action_refs {{ id: {MARK} }} action_refs {{ id: {NOTHING} }}"""
P4INFO = f"""
pkg_info {{ arch: "v1model" }}
actions {{ preamble {{ id: {MARK} name: "mark" alias: "mark" }} params {{ id: 1 name: "value" bitwidth: 8 }} }}
actions {{ preamble {{ id: {NOTHING} name: "nothing" alias: "nothing" }} }}
tables {{ preamble {{ id: {SPREAD} name: "spread" alias: "spread" }} {_BODY} implementation_id: {SELECTOR} }}
tables {{ preamble {{ id: {SHARED} name: "shared" alias: "shared" }} {_BODY} implementation_id: {PROFILE} }}
tables {{ preamble {{ id: {AGEING} name: "ageing" alias: "ageing" }} {_BODY} idle_timeout_behavior: NOTIFY_CONTROL }}
action_profiles {{ preamble {{ id: {SELECTOR} name: "selector" alias: "selector" }} table_ids: {SPREAD} size: 64
  with_selector: true max_group_size: 16 }}
action_profiles {{ preamble {{ id: {PROFILE} name: "profile" alias: "profile" }} table_ids: {SHARED} size: 2 }}
controller_packet_metadata {{ preamble {{ id: 0x04000001 name: "packet_out" alias: "packet_out" }} }}
controller_packet_metadata {{ preamble {{ id: 0x04000002 name: "packet_in" alias: "packet_in" }} }}
value_sets {{ preamble {{ id: {SPECIAL} name: "special" alias: "special" }} size: 2
  match {{ id: 1 name: "to" bitwidth: 8 match_type: RANGE }}
  match {{ id: 2 name: "flow" bitwidth: 8 match_type: TERNARY }} }}
digests {{ preamble {{ id: {SEEN} name: "seen_t" alias: "seen_t" }} type_spec {{ struct {{ name: "seen_t" }} }} }}
type_info {{ structs {{ key: "seen_t" value {{
  members {{ name: "flow" type_spec {{ bitstring {{ bit {{ bitwidth: 8 }} }} }} }}
  members {{ name: "port" type_spec {{ bitstring {{ bit {{ bitwidth: 9 }} }} }} }} }} }} }}
"""


def write_program(folder):
    program = Program(h={"to": 8, "flow": 8, "mark": 8})
    mark = program.action("mark", [assign("h.mark", typed("runtime_data", 0))], value=8)
    key, actions = {"h.to": "exact"}, [program.action("nothing", []), mark]
    program.add("parse_vsets", "special", compressed_bitwidth=16)
    program.state("start", [extract("h")], ["h.to", "h.flow"])
    program.states[0]["transitions"].insert(
        0, {"type": "parse_vset", "value": "special", "mask": None, "next_state": "special"}
    )
    program.state("special", [call("set", "h.mark", 1)])
    program.ingress = [
        assign("std.egress_spec", CPU_PORT),
        program.table("spread", key, actions, **program.profile("selector", "crc16", ["h.flow"])),
        program.table("shared", key, actions, **program.profile("profile")),
        program.table("ageing", key, actions[::-1], support_timeout=True),
        when(op("==", "h.to", LEARNT), [program.digest("seen_t", "h.flow", "std.ingress_port")]),
    ]
    (folder / "learner.txtpb").write_text(P4INFO)
    (folder / "learner.json").write_text(program.text())
    return str(folder / "learner.txtpb"), str(folder / "learner.json")


def mark(value):
    return {"action_id": MARK, "params": [{"param_id": 1, "value": bytes([value])}]}


def entry(table, to, action=None, **more):
    return row(table, ("exact", {"value": bytes([to])}), action=action, **more)


def member(number, value=None, profile=SELECTOR):
    action = mark(value or number)
    return p4rt.Entity(
        action_profile_member={"action_profile_id": profile, "member_id": number, "action": action}
    )


def group(number, weights, profile=SELECTOR, **more):
    """`weights` is by member id."""
    members = [{"member_id": each, "weight": weight} for each, weight in weights.items()]
    return p4rt.Entity(
        action_profile_group={"action_profile_id": profile, "group_id": number, "members": members, **more}
    )


def one_shot(to, weights, table=SPREAD, **more):
    """`weights` is by mark."""
    actions = [{"action": mark(value), "weight": weight, **more} for value, weight in weights.items()]
    return entry(table, to, {"action_profile_action_set": {"action_profile_actions": actions}})


def marks(client, to, flows=range(16)):
    """The mark that each flow comes back with, as one digit."""
    for flow in flows:
        client.stream_out_q.put(p4rt.StreamMessageRequest(packet={"payload": bytes([to, flow, 0])}))
    return "".join(str(client.get_stream_packet("packet", timeout=5).packet.payload[2]) for _ in flows)
