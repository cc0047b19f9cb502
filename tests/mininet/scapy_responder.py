"""The least of an MRC responder, for an agentless host: PEER PEER_QPN PEER_PSN SIZE FILE

It takes one write of SIZE bytes, as QPN 0x77 with key 0xBEEF at address 0x5000, and saves it in FILE.
"""

import json
import os
import select
import sys
from pathlib import Path

from scapy.config import conf
from scapy.layers.inet import UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether

from mrclab.hosts.layers import AETH, BTH, PETH, RETH, SETH, CCState

QPN, KEY, ADDRESS = 0x77, 0xBEEF, 0x5000

me = json.loads(Path(os.environ["MRCLAB_ENDPOINT"]).read_text())
(peer,) = (each for name, each in me["peers"].items() if sys.argv[1] in (name, each["address"]))
saved = Path(sys.argv[5])
peer_qpn, first_psn, size = (int(word, 0) for word in sys.argv[2:5])
ports = {port["name"]: conf.L2socket(iface=port["name"], promisc=False) for port in me["ports"]}
memory, arrived, cack = bytearray(size), set(), first_psn - 1
print("listening", flush=True)


def answer(request, opcode, headers):
    path = peer["paths"][request[IPv6].fl]
    ip = {"src": me["address"], "tc": me["dscp"]["control"] << 2, "fl": path["flow_label"]}
    ports[path["port"]].send(
        Ether(src=me["mac"], dst=me["mac"])
        / IPv6(dst=path["address"], **ip)
        / IPv6(dst=peer["address"], **ip)
        / UDP(sport=path["source_port"], dport=me["udp_port"], chksum=0)
        / BTH(opcode=opcode, dqp=peer_qpn, psn=cack)
        / headers
    )


while ready := select.select(ports.values(), [], [], 30)[0]:
    packet = ready[0].recv()
    if not packet or BTH not in packet or packet[BTH].dqp != QPN or packet[BTH].trimmed:
        continue
    if RETH in packet:
        if packet[RETH].rkey != KEY:
            answer(packet, "ack", AETH(syndrome="remote_access"))
            continue
        payload = bytes(packet[RETH].payload)
        start, end = packet[RETH].va - ADDRESS, len(payload) - packet[BTH].pad
        memory[start : start + end] = payload[:end]
        arrived.add(packet[BTH].psn)
        while cack + 1 in arrived:
            cack += 1
    sack = SETH(
        pr=PETH in packet,
        ack_psn_offset=packet[PETH].probe_id if PETH in packet else packet[BTH].psn - cack,
        entropy=(packet[IPv6].fl << 16) | packet[UDP].sport,
        cack_psn=cack,
        bitmap=sum(1 << bit for bit in range(64) if cack + bit in arrived),
    )
    answer(packet, "sack", sack / CCState(rcvd_bytes=len(arrived) * me["mtu"] // 256))
    if len(arrived) * me["mtu"] >= size:
        saved.write_bytes(memory)
        answer(packet, "ack", AETH(msn=1))
