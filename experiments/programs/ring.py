"""Each host writes a block to the next, ten times, and checks the one that it gets."""

import os

from mrclab import verbs

STEPS, SIZE = 10, 256 * 1024
rank, hosts = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])

device = verbs.open_device()
inbox = bytearray(STEPS * SIZE)
region = device.register(inbox)
to_next, from_previous = device.create_qp(), device.create_qp()

cards = device.meet({"out": to_next.endpoint, "in": from_previous.endpoint, "inbox": region.remote})
after, before = cards[(rank + 1) % hosts], cards[rank - 1]
to_next.connect(after["in"])
from_previous.connect(before["out"])
from_previous.post_receive(STEPS)
device.meet()  # nobody writes until all are ready

for step in range(STEPS):
    block = bytes([(rank + step) % 256]) * SIZE
    to_next.post_write(block, after["inbox"], target_offset=step * SIZE, immediate=step)
    (sent,), (arrived,) = to_next.wait(), from_previous.wait()
    assert sent.error is None and arrived.immediate == step, sent.error or arrived.error
    assert inbox[step * SIZE : (step + 1) * SIZE] == bytes([((rank - 1) % hosts + step) % 256]) * SIZE
    device.end_step()

print(f"{device.host} got {STEPS} blocks, all right.")
