"""An MRC requester in scapy, for an agentless host: python scapy_requester.py PEER

It sends a whole write down one path at once, which overfills a slow uplink's queue, and a probe after it.
The switch trims what does not fit, the responder NACKs those packets, and they go again by other paths.
It has no congestion control, and answers none of the peer's own requests.
"""

import json
import os
import select
import socket
import sys
from contextlib import suppress
from hashlib import sha256
from itertools import cycle
from pathlib import Path

from scapy.config import conf
from scapy.layers.inet import UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.packet import bind_layers

from mrclab.hosts import layers
from mrclab.hosts.layers import AETH, BTH, METH, NETH, PETH, RETH, SETH, ImmDt

QPN, FIRST_PSN = 0x1234, 1000
PACKETS = 16  # twice what a switch's queue takes, and few enough for our own port's
TIMEOUT_S, MAX_TIMEOUTS = 1.0, 10
ECN_CAPABLE, ACK = 0b10, 0x1F

me = json.loads(Path(os.environ["MRCLAB_ENDPOINT"]).read_text())
dscp, mtu = me["dscp"], me["mtu"]
# Mininet's prompt turns a host's name into its address, so take either.
(peer,) = (each for name, each in me["peers"].items() if sys.argv[1] in (name, each["address"]))
if not me["source_routed"]:
    sys.exit("This requester speaks only MRC with SRv6. Leave the experiment's transport as it was.")
layers.TRIMMED_DSCPS = dscp["trimmed"], dscp["trimmed_last_hop"]
bind_layers(UDP, BTH, dport=me["udp_port"])
ports = {}
for port in me["ports"]:
    with suppress(OSError):  # it is down
        ports[port["name"]] = conf.L2socket(iface=port["name"], promisc=False)
if not ports:
    sys.exit("Every port is down.")
data = os.urandom(PACKETS * mtu)

# MRC leaves connection set-up to others. Here it is a line of JSON each way, on the management network.
meeting = socket.create_connection((peer["management_address"], int(os.environ["MASTER_PORT"]))).makefile(
    "rw"
)
ours = {"host": me["host"], "qpn": QPN, "first_psn": FIRST_PSN, "size": len(data)}
print(json.dumps(ours | {"sha256": sha256(data).hexdigest()}), file=meeting, flush=True)
theirs = json.loads(meeting.readline())


def frame(path, traffic_class, headers):
    """The outer header names the path, and the inner one the peer."""
    ip = {"src": me["address"], "tc": (dscp[traffic_class] << 2) | ECN_CAPABLE, "fl": path["flow_label"]}
    return bytes(
        Ether(src=me["mac"], dst=me["mac"])
        / IPv6(dst=path["address"], **ip)
        / IPv6(dst=peer["address"], **ip)
        / UDP(sport=path["source_port"], dport=me["udp_port"], chksum=0)
        / headers
    )


def write(index):
    """Every packet names its own address, so it can be placed whenever it arrives."""
    is_last = index == PACKETS - 1
    opcode = "write_last_imm" if is_last else "write_middle" if index else "write_first"
    headers = BTH(opcode=opcode, dqp=theirs["qpn"], psn=FIRST_PSN + index, ar=is_last) / METH(msn=1, rqmsn=1)
    headers /= RETH(va=theirs["address"] + index * mtu, rkey=theirs["key"], dmalen=len(data))
    if is_last:
        headers /= ImmDt(immediate=1)
    return headers / data[index * mtu : (index + 1) * mtu]


def probe(probe_id):
    return BTH(opcode="probe", dqp=theirs["qpn"]) / PETH(probe_id=probe_id, spdcid=QPN, dpdcid=theirs["qpn"])


def send(path, *frames):
    with suppress(OSError):  # a port that has gone down loses them, as any link might
        for each in frames:
            ports[path["port"]].send(each)


def resend(index):
    path, headers = next(paths), write(index)
    headers.rtx = 1
    send(path, frame(path, "resent", headers))


def receive():
    """The next packet for our queue pair, or None after a silence."""
    while ready := select.select(ports.values(), [], [], TIMEOUT_S)[0]:
        with suppress(OSError):
            packet = ready[0].recv()
            if packet and BTH in packet and packet[BTH].dqp == QPN:
                return packet
    return None


def has_arrived(psn, sack):
    bit = psn - (sack.cack_psn + sack.sack_offset)
    return psn <= sack.cack_psn or (bit >= 0 and (sack.bitmap >> bit) & 1)


paths = cycle(path for path in peer["paths"] if path["port"] in ports)
first = next(paths)
# Scapy builds frames too slowly to fill a queue, so all are built before any is sent.
send(first, *[frame(first, "trimmable", each) for each in [*map(write, range(PACKETS)), probe(0)]])

is_acknowledged, probes_answered, timeouts = False, set(), 0
while not (is_acknowledged and probes_answered):
    packet = receive()
    if packet is None:
        timeouts += 1
        if timeouts > MAX_TIMEOUTS:
            sys.exit(f"No answer came to {MAX_TIMEOUTS} probes.")
        path = next(paths)
        send(path, frame(path, "trimmable", probe(timeouts)))
    elif NETH in packet:
        print(packet.sprintf("NACK of PSN %NETH.nack_psn%: %NETH.reason%"))
        resend(packet[NETH].nack_psn - FIRST_PSN)
    elif SETH in packet and packet[SETH].pr and packet[SETH].ack_psn_offset not in probes_answered:
        sack = packet[SETH]
        probes_answered.add(probe_id := sack.ack_psn_offset)
        missing = [index for index in range(PACKETS) if not has_arrived(FIRST_PSN + index, sack)]
        print(f"SACK for probe {probe_id}: {PACKETS - len(missing)} of {PACKETS} packets have arrived")
        if probe_id > 0:  # it followed a silence, so they are lost and not just late
            for index in missing:
                resend(index)
    elif AETH in packet:
        if packet[AETH].syndrome != ACK:
            sys.exit(packet.sprintf("The write was refused: %AETH.syndrome%."))
        is_acknowledged = True
print(f"ACK: all {len(data)} bytes are written")
