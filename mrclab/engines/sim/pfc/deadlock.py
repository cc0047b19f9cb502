"""Finding links that pause one another in a circle, so that none of them can ever send again."""

from collections import Counter
from collections.abc import Mapping

from mrclab.engines.sim.pfc.buffer import Account, SharedBuffer


def circles(buffers: Mapping[str, SharedBuffer]) -> list[list[Account]]:
    """Each circle's accounts, in the direction of the traffic. `buffers` is by switch."""
    waits_for = _stuck(buffers)
    found: list[list[Account]] = []
    seen: set[Account] = set()
    for account in waits_for:
        walk: list[Account] = []
        while account not in seen:
            seen.add(account)
            walk.append(account)
            account = waits_for[account]
        if account in walk:
            found.append(walk[walk.index(account) :])
    return found


def _stuck(buffers: Mapping[str, SharedBuffer]) -> dict[Account, Account]:
    """The accounts that would go on pausing even if all else drained, each with the one that holds it up most."""
    stuck = [
        account
        for buffer in buffers.values()
        for account in buffer.lossless.values()
        if account.pausing_since is not None
    ]
    while True:
        # The ports that these accounts have stopped, by switch and number.
        stopped = {
            (wire.peer, wire.peer_port): account
            for account in stuck
            if (wire := account.wire).peer in buffers
            and buffers[wire.peer].ports.by_number[wire.peer_port].is_paused
        }
        behind = {
            account: Counter(
                {
                    stopped[name, port]: size
                    for port, size in account.waiting.items()
                    if size and (name, port) in stopped
                }
            )
            for name, buffer in buffers.items()
            for account in buffer.lossless.values()
        }
        used: Counter[str] = Counter()
        for account, sizes in behind.items():
            used[account.wire.node] += min(sizes.total(), account.in_shared)
        left = [
            account
            for account in stuck
            if behind[account].total() > account.in_shared
            or not buffers[account.wire.node].would_resume(behind[account].total(), used[account.wire.node])
        ]
        if len(left) == len(stuck):
            return {account: behind[account].most_common(1)[0][0] for account in stuck}
        stuck = left
