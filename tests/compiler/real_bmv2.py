"""Runs an STF test on real BMv2, over loopback.

The test's control commands go to an embedded switch, whose state is copied to BMv2 before each packet.
BMv2 does not say when it has finished with a packet, so the embedded switch also says how many to wait for.
"""

import contextlib
import queue
import socket
import subprocess
import threading
import time

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from mrclab.bindings import p4runtime_pb2
from mrclab.controller.client import SwitchClient
from mrclab.controller.p4info import Pipeline
from mrclab.stf.runner import run_script
from mrclab.switch import Switch, load_pipeline
from mrclab.switch.entries import to_entry

PATIENCE_S = 5
STRAGGLER_S = 0.01


def frame_message():
    """What BMv2's dataplane service takes and gives."""
    file = descriptor_pb2.FileDescriptorProto(name="frame.proto", syntax="proto3")
    fields = file.message_type.add(name="Frame").field
    for number, (name, kind) in enumerate(
        {"device_id": "UINT64", "port": "UINT32", "data": "BYTES"}.items(), 2
    ):
        fields.add(name=name, number=number, type=f"TYPE_{kind}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    described = pool.FindMessageTypeByName("Frame")
    if hasattr(message_factory, "GetMessageClass"):
        return message_factory.GetMessageClass(described)
    return message_factory.MessageFactory(pool).GetPrototype(described)


Frame = frame_message()


@contextlib.contextmanager
def booted(program):
    """A BMv2 that has loaded the program over P4Runtime: its client, and its dataplane's address."""
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        ports = [first.getsockname()[1], second.getsockname()[1]]
    control, data = (f"127.0.0.1:{port}" for port in ports)
    command = ["simple_switch_grpc", "--no-p4", "--device-id", "1", "--notifications-addr", "inproc://notes"]
    command += ["--", "--grpc-server-addr", control, "--dp-grpc-server-addr", data, "--priority-queues", "8"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process, contextlib.ExitStack() as stack:
        stack.callback(process.kill)
        for port in ports:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.005)
        client = SwitchClient("bmv2", control, 1, Pipeline(program))
        stack.callback(client.close)
        client.boot([])
        yield client, data


class Mirror:
    def __init__(self, switch, client):
        self.switch, self.client = switch, client
        self.written = []
        self.members = 0
        self.groups = {}  # by an entry's key: the group's id and its members'
        self.defaults = {name: switch.table(name).default for name in switch.table_names()}

    def update(self):
        for name in self.switch.table_names():
            table = self.switch.table(name)
            for entry in self.switch.entries(name) if table.spec.const_rows is None else ():
                if entry not in self.written:
                    self.insert(table.spec, entry)
                    self.written.append(entry)
            if table.default != self.defaults[name]:
                self.defaults[name] = table.default
                self.set_default(to_entry(table.spec, None, table.default))
        for kind, key, groups in (
            ("multicast_group_entry", "multicast_group_id", self.switch.multicast_groups),
            ("clone_session_entry", "session_id", self.switch.clone_sessions),
        ):
            for number, replicas in groups.items():
                copies = [{"egress_port": each[0], "instance": each[1]} for each in replicas]
                entry = {kind: {key: number, "replicas": copies}}
                verb = "MODIFY" if (kind, number) in self.written else "INSERT"
                self.write(verb, {"packet_replication_engine_entry": entry})
                self.written.append((kind, number))

    def insert(self, spec, entry):
        message = p4runtime_pb2.TableEntry()
        self.client.pipeline.encode(entry, message)
        if spec.profile:
            profile = {"action_profile_id": self.client.pipeline.tables.named(entry.table).implementation_id}
            self.members += 1
            member = {**profile, "member_id": self.members, "action": message.action.action}
            self.write("INSERT", {"action_profile_member": member})
            message.action.action_profile_member_id = self.members
        if spec.profile and spec.profile.has_selector:
            message.ClearField("action")
            number, members = self.groups.setdefault(message.SerializeToString(), (len(self.groups) + 1, []))
            members.append({"member_id": self.members, "weight": 1})
            group = {"action_profile_group": {**profile, "group_id": number, "members": members}}
            self.write("MODIFY" if len(members) > 1 else "INSERT", group)
            if len(members) > 1:
                return
            message.action.action_profile_group_id = number
        self.write("INSERT", {"table_entry": message})

    def set_default(self, entry):
        pipeline = self.client.pipeline
        info = pipeline.config.p4info
        table = next(each for each in info.tables if each.preamble.name == entry.table)
        action = next(each for each in info.actions if each.preamble.name == entry.action)
        params = [
            {"param_id": each.id, "value": entry.params[each.name].to_bytes((each.bitwidth + 7) // 8)}
            for each in action.params
        ]
        call = {"action": {"action_id": action.preamble.id, "params": params}}
        self.write(
            "MODIFY",
            {"table_entry": {"table_id": table.preamble.id, "is_default_action": True, "action": call}},
        )

    def write(self, verb, entity):
        request = p4runtime_pb2.WriteRequest(
            device_id=1, election_id={"low": 1}, updates=[{"type": verb, "entity": entity}]
        )
        self.client._session.write(request, timeout=PATIENCE_S)


def run_on_bmv2(program, commands):
    shadow = Switch(load_pipeline(program.json_path.read_text()))
    inbound, outbound = queue.Queue(), queue.Queue()
    with (
        booted(program) as (client, data),
        grpc.insecure_channel(data, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        mirror = Mirror(shadow, client)
        exchange = channel.stream_stream(
            "/p4.bm.DataplaneInterface/PacketStream", Frame.SerializeToString, Frame.FromString
        )
        deadline = time.monotonic() + PATIENCE_S
        # The dataplane starts a moment after the program is loaded.
        while time.monotonic() < deadline:
            with contextlib.suppress(grpc.RpcError):
                list(exchange(iter([])))
                break
        stream = exchange(iter(inbound.get, None))

        def receive():
            with contextlib.suppress(grpc.RpcError):
                for frame in stream:
                    outbound.put((frame.port, 0, frame.data))

        def send(_, frame, port, now):
            mirror.update()
            inbound.put(Frame(device_id=1, port=port, data=frame))
            due, outputs = len(shadow.process(frame, port, now)), []
            with contextlib.suppress(queue.Empty):
                while True:
                    outputs.append(outbound.get(timeout=PATIENCE_S if len(outputs) < due else STRAGGLER_S))
            return outputs

        threading.Thread(target=receive, daemon=True).start()
        try:
            return run_script(shadow, commands, send)
        finally:
            inbound.put(None)
