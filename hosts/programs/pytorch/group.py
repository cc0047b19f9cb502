"""The process group: it checks torch's arguments, and runs a collective on flat copies of the tensors.

The methods' names and arguments are torch's. Where a list stands for one tensor, it dates from one process
driving several GPUs.
"""

from collections.abc import Sequence
from datetime import timedelta
from itertools import chain, count
from typing import Any, NoReturn, TypeVar, cast

import torch.distributed as dist
from torch import Tensor

from mrclab.hosts.programs.pytorch import collectives
from mrclab.hosts.programs.pytorch.operation import Operation, Steps
from mrclab.hosts.programs.pytorch.rendezvous import connect
from mrclab.hosts.programs.pytorch.tensors import Reduction, check_dense, fill, joined, sizes_of
from mrclab.hosts.programs.pytorch.work import Work
from mrclab.hosts.programs.pytorch.world import World

Tensors = Sequence[Tensor]
Item = TypeVar("Item")


def make_group(options: Any) -> "Group":
    members = list(options.global_ranks_in_group or range(options.group_size))
    timeout_s, default_group = options.timeout.total_seconds(), dist.group.WORLD  # None if this is to be it
    world = World.current
    if world is None or default_group is None or world.default_group is not default_group:
        world = World(members[options.group_rank], timeout_s, default_group)
    connect(world.messenger, options.store, members)
    group = Group(world, members, options.group_id, timeout_s)
    if default_group is None:
        world.default_group = group
    return group


class Group(dist.ProcessGroup):  # type: ignore[misc]
    def __init__(self, world: World, members: list[int], name: str, timeout_s: float) -> None:
        super().__init__(members.index(world.messenger.rank), len(members))
        self._world, self._members, self._timeout_s = world, members, timeout_s
        self._name, self._description = name, ""
        self._calls = count()  # every rank makes a group's collective calls in the same order

    # Reductions

    def allreduce(self, tensors: Tensors | Tensor, opts: Any = None) -> Work:
        return self.allreduce_coalesced([_only(tensors)], opts)

    def allreduce_coalesced(self, tensors: Tensors, opts: Any = None) -> Work:
        flat = joined(tensors)
        reduction, op = _reduction(opts, flat), self._collective("all_reduce")
        return self._start(op, collectives.all_reduce(op, flat, reduction), tensors, flat)

    def reduce(self, tensors: Tensors, opts: Any) -> Work:
        flat, root = joined([_only(tensors)]), self._peer(opts.rootRank)
        reduction, op = _reduction(opts, flat), self._collective("reduce")
        outputs = tensors if op.rank == root else []
        return self._start(op, collectives.reduce(op, flat, root, reduction), outputs, flat)

    def reduce_scatter(self, outputs: Tensors, inputs: Sequence[Tensors], opts: Any = None) -> Work:
        return self._reduce_scatter([_only(outputs)], [[part] for part in _only(inputs)], opts)

    def reduce_scatter_single(self, output: Tensor, tensor: Tensor, opts: Any = None) -> Work:
        return self.reduce_scatter_single_coalesced([output], [tensor], opts)

    def reduce_scatter_single_coalesced(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> Work:
        shares = [self._shares(whole, part) for whole, part in zip(inputs, outputs, strict=True)]
        return self._reduce_scatter(outputs, list(zip(*shares, strict=True)), opts)

    def _reduce_scatter(self, outputs: Tensors, inputs_by_rank: Sequence[Tensors], opts: Any) -> Work:
        parts = [joined(inputs) for inputs in self._one_per_rank(inputs_by_rank)]
        for part in parts:
            _check_dtype(part, outputs[0])
        _check_alike(parts[self.rank()], joined(outputs))
        reduction, op = _reduction(opts, parts[0]), self._collective("reduce_scatter")
        return self._start(op, collectives.reduce_scatter(op, parts, reduction), outputs, parts[op.rank])

    # Copies

    def broadcast(self, tensors: Tensors, opts: Any) -> Work:
        flat, root = joined([_only(tensors)]), self._peer(opts.rootRank)
        op = self._collective("broadcast")
        steps = collectives.broadcast(op, flat, root)
        return self._start(op, steps, tensors, None if op.rank == root else flat)

    def allgather(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any = None) -> Work:
        return self.allgather_coalesced([[part] for part in _only(outputs)], [_only(inputs)])

    def allgather_coalesced(
        self, outputs_by_rank: Sequence[Tensors], inputs: Tensors, opts: Any = None
    ) -> Work:
        outputs = list(chain.from_iterable(self._one_per_rank(outputs_by_rank)))
        flat, own = joined(outputs), joined(inputs)
        parts = flat.split([sum(sizes_of(each)) for each in outputs_by_rank])
        _check_alike(own, parts[self.rank()])
        parts[self.rank()].copy_(own)
        op = self._collective("all_gather")
        return self._start(op, collectives.all_gather(op, parts), outputs, flat)

    def all_gather_single(self, output: Tensor, tensor: Tensor, opts: Any = None) -> Work:
        return self.all_gather_single_coalesced([output], [tensor])

    def all_gather_single_coalesced(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> Work:
        flat, own = joined(outputs), joined(inputs)
        _check_dtype(own, flat)
        wholes = flat.split(sizes_of(outputs))
        shares = [self._shares(whole, part) for whole, part in zip(wholes, inputs, strict=True)]
        fill([parts[self.rank()] for parts in shares], own)
        op = self._collective("all_gather")
        steps = chain.from_iterable(collectives.all_gather(op, parts) for parts in shares)
        return self._start(op, steps, outputs, flat)

    def gather(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any) -> Work:
        own, root = joined([_only(inputs)]), self._peer(opts.rootRank)
        gathered = self._one_per_rank(_only(outputs)) if self.rank() == root else []
        flat = joined([own[:0], *gathered])
        op = self._collective("gather")
        parts = flat.split(sizes_of(gathered)) if gathered else []
        return self._start(op, collectives.gather(op, parts, own, root), gathered, flat)

    def scatter(self, outputs: Tensors, inputs: Sequence[Tensors], opts: Any) -> Work:
        own, root = joined([_only(outputs)]), self._peer(opts.rootRank)
        scattered = self._one_per_rank(_only(inputs)) if self.rank() == root else []
        parts = joined([own[:0], *scattered]).split(sizes_of(scattered)) if scattered else []
        op = self._collective("scatter")
        return self._start(op, collectives.scatter(op, parts, own, root), outputs, own)

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> Work:
        return self._all_to_all(outputs, sizes_of(outputs), inputs, sizes_of(inputs))

    def all_to_all_single(
        self, output: Tensor, tensor: Tensor, output_rows: list[int], input_rows: list[int], opts: Any = None
    ) -> Work:
        return self._all_to_all(
            [output], self._sizes(output, output_rows), [tensor], self._sizes(tensor, input_rows)
        )

    def _all_to_all(
        self, outputs: Tensors, output_sizes: list[int], inputs: Tensors, input_sizes: list[int]
    ) -> Work:
        flat, given = joined(outputs), joined(inputs)
        _check_dtype(given, flat)
        taken_parts = flat.split(self._one_per_rank(output_sizes))
        given_parts = given.split(self._one_per_rank(input_sizes))
        op = self._collective("all_to_all")
        return self._start(op, collectives.all_to_all(op, taken_parts, given_parts), outputs, flat)

    def barrier(self, opts: Any = None) -> Work:
        op = self._collective("barrier")
        return self._start(op, collectives.barrier(op), [], None)

    # Between two ranks

    def send(self, tensors: Tensors, peer: int, tag: int) -> Work:
        flat, op = joined([_only(tensors)]), self._operation("send", f"tag {tag}")
        return self._start(op, collectives.send(op, self._peer(peer), flat), tensors, None)

    def recv(self, tensors: Tensors, peer: int | None, tag: int) -> Work:
        flat, op = joined([_only(tensors)]), self._operation("recv", f"tag {tag}")
        source = None if peer is None else self._peer(peer)
        return self._start(op, collectives.receive(op, source, flat), tensors, flat)

    def recv_anysource(self, tensors: Tensors, tag: int) -> Work:
        return self.recv(tensors, None, tag)

    # The group itself

    def getBackendName(self) -> str:
        return "mrc"

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def set_timeout(self, timeout: timedelta) -> None:
        self._timeout_s = timeout.total_seconds()

    def shutdown(self) -> None:
        if self._world.default_group is self:
            self._world.close()

    abort = shutdown

    def split_group(self, *args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError("the mrc backend cannot split or merge groups. Use new_group.")

    merge_remote_group = split_group

    def _start_coalescing(self, device: object) -> NoReturn:
        raise NotImplementedError("the mrc backend cannot coalesce by device. Leave out `device`.")

    # Starting an operation

    def _collective(self, name: str) -> Operation:
        return self._operation(name, f"{name} {next(self._calls)}")

    def _operation(self, name: str, tag: str) -> Operation:
        if self._world.messenger.is_closed:
            raise ValueError("this process group has been destroyed.")
        return Operation(self._world.messenger, self._members, name, f"{self._name} {tag}")

    def _start(self, op: Operation, steps: Steps, outputs: Tensors, result: Tensor | None) -> Work:
        """Once the steps are over, `result` holds what the outputs should. None leaves them as they are."""

        def steps_then_fill() -> Steps:
            yield from steps
            if outputs and result is not None:
                fill(outputs, result)

        op.start(steps_then_fill())
        return Work(op, outputs, self._timeout_s)

    # Checking arguments

    def _peer(self, rank: int) -> int:
        if not 0 <= rank < self.size():
            raise ValueError(f"there is no rank {rank} in a group of {self.size()}.")
        return rank

    def _one_per_rank(self, items: Sequence[Item]) -> Sequence[Item]:
        if len(items) != self.size():
            raise ValueError(
                f"the list must have an entry for each of {self.size()} ranks, but has {len(items)}."
            )
        return items

    def _shares(self, whole: Tensor, part: Tensor) -> Tensors:
        """The whole, flat, cut into a part for each rank."""
        check_dense(whole)
        if whole.numel() != self.size() * part.numel():
            raise ValueError(
                f"{self.size()} ranks' parts of {part.numel():,} elements do not make a tensor of {whole.numel():,}."
            )
        return list(whole.reshape(-1).tensor_split(self.size()))

    def _sizes(self, tensor: Tensor, rows: list[int]) -> list[int]:
        """In elements, from each rank's number of rows. With none given, they share the rows equally."""
        total = len(tensor)
        rows = rows or [total // self.size()] * self.size()
        if sum(rows) != total or min(rows) < 0:
            raise ValueError(f"the tensor has {total:,} rows, which cannot be split as {rows}.")
        return [each * tensor.shape[1:].numel() for each in rows]


def _only(items: Sequence[Item]) -> Item:
    if isinstance(items, Tensor):  # a group's own methods take a tensor with no list around it, too
        return cast(Item, items)
    if len(items) != 1:
        raise NotImplementedError(
            f"the mrc backend takes one tensor from each rank, and this is {len(items)}."
        )
    return items[0]


def _reduction(opts: Any, flat: Tensor) -> Reduction:
    """A group's own methods take a bare ReduceOp in place of the options, or nothing for a sum."""
    op = dist.ReduceOp.SUM if opts is None else getattr(opts, "reduceOp", opts)
    return Reduction(getattr(op, "op", op).name, flat.dtype)


def _check_dtype(given: Tensor, output: Tensor) -> None:
    if given.dtype != output.dtype:
        raise ValueError(f"the input is {given.dtype}, but the output is {output.dtype}. Make them the same.")


def _check_alike(given: Tensor, output: Tensor) -> None:
    _check_dtype(given, output)
    if given.numel() != output.numel():
        raise ValueError(
            f"this rank's input has {given.numel():,} elements, but its output has {output.numel():,}."
        )
