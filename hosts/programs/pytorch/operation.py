"""One call of torch.distributed while it is under way. It is a generator, so many can be without any threads."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b

import torch
from torch import Tensor
from torch.distributed import DistBackendError

from mrclab.hosts.programs.pytorch.channel import TAG_BYTES, Outgoing
from mrclab.hosts.programs.pytorch.messenger import Messenger, Receive
from mrclab.hosts.programs.pytorch.tensors import Reduction, bytes_of

Steps = Iterator[Receive]  # it goes on once what it has yielded has arrived


class Operation:
    """`rank`, `size` and each `peer` count within the group. Errors name ranks of the whole world."""

    def __init__(self, messenger: Messenger, members: Sequence[int], name: str, tag: str) -> None:
        self.messenger, self.name = messenger, name
        self.rank, self.size = members.index(messenger.rank), len(members)
        self.source: int | None = None  # the peer whose message it took last
        self.is_over = False
        self.error: DistBackendError | None = None
        self._members = members
        self._tag = blake2b(tag.encode(), digest_size=TAG_BYTES).digest()
        self._steps: Steps = iter(())
        self._awaited: Receive | None = None
        self._sends: list[tuple[int, Outgoing]] = []  # not yet done, each with its target
        self._receives: set[Receive] = set()  # not yet taken

    # For its steps

    def send(self, peer: int, flat: Tensor) -> None:
        """What it holds now: it may change before there is credit to send it."""
        target, data = self._members[peer], bytes_of(flat.clone())
        self._sends.append((target, self.messenger.send(target, self._tag, data)))

    def expect(self, peer: int | None) -> Receive:
        """None is any peer. A long message comes sooner if it is expected before it is needed."""
        sources = self._members if peer is None else [self._members[peer]]
        self._receives.add(receive := self.messenger.receive(sources, self._tag))
        return receive

    def take(self, receive: Receive, flat: Tensor, reduction: Reduction | None = None) -> Steps:
        """Wait for the message, and put it in the tensor, or fold it into what that holds."""
        yield receive
        assert receive.message is not None
        self._receives.remove(receive)
        (source,), data = receive.sources, receive.message.data
        self.source = self._members.index(source)
        if len(data) != flat.nbytes:
            raise self._failure(
                f"{self._describe(source)} sent {len(data):,} bytes where this rank expected {flat.nbytes:,}. "
                "The ranks' tensors must agree in size and dtype"
            )
        if data and reduction:
            reduction.fold(flat, torch.frombuffer(data, dtype=flat.dtype))
        elif data:
            bytes_of(flat)[:] = data
        receive.message.data = bytearray()  # a ring keeps its receives to the end

    # For whoever waits

    def start(self, steps: Steps) -> None:
        self._steps = steps
        self.messenger.tasks.append(self._advance)
        self.messenger.advance()

    def give_up(self, why: str) -> None:
        self._end(self._failure(why))

    def waiting_for(self) -> str:
        ranks = self._awaited.sources if self._awaited else [target for target, _ in self._sends]
        return self._describe(ranks[0]) if len(set(ranks)) == 1 else "several ranks"

    def _advance(self) -> bool:
        try:
            while not self.is_over and (self._awaited is None or self._awaited.is_done):
                with torch.inference_mode():  # the script may be in any mode by now
                    self._awaited = next(self._steps, None)
                if self._awaited is None:
                    break
            if not self.is_over:
                self._check_peers()
        except DistBackendError as error:
            self._end(error)
        if self._awaited is None and not self._sends:
            self.is_over = True
        return self.is_over

    def _check_peers(self) -> None:
        self._sends = [(target, message) for target, message in self._sends if not message.is_done]
        for target, message in self._sends:
            if message.error:
                raise self._failure(
                    f"it has lost {self._describe(target)}, which has ended or is cut off: {message.error}"
                )
        if self._awaited:
            channels = self.messenger.channels
            others = [source for source in self._awaited.sources if source in channels]
            if others and all(channels[source].error for source in others):
                raise self._failure(f"it has lost {self._describe(others[0])}: {channels[others[0]].error}")

    def _end(self, error: DistBackendError) -> None:
        self.is_over, self.error = True, error
        for receive in self._receives:
            self.messenger.withdraw(receive)
        self._receives.clear()

    def _describe(self, rank: int) -> str:
        channel = self.messenger.channels.get(rank)
        return f"rank {rank} on {channel.qp.peer.host}" if channel and channel.qp.peer else f"rank {rank}"

    def _failure(self, why: str) -> DistBackendError:
        return DistBackendError(f"{self.name} over mrc failed on rank {self.messenger.rank}: {why}.")
