"""Connecting to new peers, through torch's store.

In the simulator, time stands still while a rank blocks on the store, so no other rank may be waiting for the fabric
then. That holds for a process's first group. A later group of the same ranks has no new peers, and needs no store.
"""

import json
from collections.abc import Mapping, Sequence

import torch.distributed as dist

from mrclab.hosts.memory import RemoteRegion
from mrclab.hosts.programs.pytorch.channel import Card, Channel
from mrclab.hosts.programs.pytorch.messenger import Messenger
from mrclab.hosts.transport import Endpoint

STORE_HOST = 0  # the rank whose process serves the store


def connect(messenger: Messenger, store: dist.Store, ranks: Sequence[int]) -> None:
    me = messenger.rank
    new = {peer: Channel(messenger.device) for peer in ranks if peer != me and peer not in messenger.channels}
    peers = list(new)

    def give(what: str, texts: Mapping[int, str]) -> None:
        for peer, text in texts.items():
            store.set(f"{what} from {me} to {peer}", text)

    def take(what: str) -> list[bytes]:
        keys = [f"{what} from {peer} to {me}" for peer in peers]
        texts = [store.get(key) for key in keys]
        for key in keys:
            store.delete_key(key)  # or a later group of the same name would find it
        return texts

    give("card", {peer: json.dumps(channel.card) for peer, channel in new.items()})
    for channel, text in zip(new.values(), take("card"), strict=True):
        endpoint, ring = json.loads(text)
        channel.connect(Card(Endpoint(*endpoint), RemoteRegion(*ring)))
    messenger.channels |= new

    give("ready", dict.fromkeys(peers, "yes"))  # no write may come before its receive
    take("ready")
    if me == STORE_HOST:
        take("done")  # the store ends with this process, so it must be the last to need it
    elif STORE_HOST in peers:
        give("done", {STORE_HOST: "yes"})
