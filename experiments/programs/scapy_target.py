"""Our side of scapy.yaml: offer memory to a requester on an agentless host, and check what it writes."""

import json
import os
import socket
import sys
from hashlib import sha256

from mrclab import verbs

with socket.create_server(("", int(os.environ["MASTER_PORT"]))) as server:
    meeting = server.accept()[0].makefile("rw")
theirs = json.loads(meeting.readline())

device = verbs.open_device()
memory = bytearray(theirs["size"])
region = device.register(memory)
qp = device.create_qp()
qp.connect((theirs["host"], theirs["qpn"], theirs["first_psn"]))
qp.post_receive()
ours = {"qpn": qp.endpoint.qpn, "address": region.remote.address, "key": region.remote.key}
print(json.dumps(ours), file=meeting, flush=True)

# The immediate value comes only when the whole write is in memory.
completions = qp.wait(timeout="30s")
if not completions or completions[0].error:
    sys.exit(f"The write did not arrive: {qp.error or 'no immediate value came in 30 s'}.")
if sha256(memory).hexdigest() != theirs["sha256"]:
    sys.exit("The wrong bytes arrived.")
print(f"All {len(memory)} bytes from {theirs['host']} are right.")
