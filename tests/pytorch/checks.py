"""Every rank runs this. Importing torch takes seconds, so one launch holds all the checks.

A rank can work out any other's input from its number, and so what numpy says that the result should be.
"""

import os
import signal
import sys
from contextlib import contextmanager
from datetime import timedelta

import numpy as np
import torch
import torch.distributed as dist
from torch.distributed import ReduceOp

from mrclab import verbs

dist.init_process_group("mrc")
RANK, SIZE = dist.get_rank(), dist.get_world_size()
AFTER, BEFORE = (RANK + 1) % SIZE, (RANK - 1) % SIZE
device = verbs.open_device()
FOR_A_RING = 5003  # elements: too many for a tree, and no multiple of any size of group


def given(rank, *shape, dtype=torch.float32):
    """Small whole numbers, so that any order of summing gives the same."""
    return torch.from_numpy(np.random.default_rng(rank).integers(0, 4, shape)).to(dtype)


def everyones(*shape, ranks=range(SIZE)):
    return np.stack([given(rank, *shape).numpy() for rank in ranks])


def same(tensor, expected):
    expected = torch.as_tensor(expected).to(tensor.dtype)
    assert torch.equal(tensor, expected), (tensor, expected)


@contextmanager
def raises(kind, words):
    try:
        yield
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__} said '{words}'")


def every_reduction():
    references = {
        ReduceOp.SUM: np.sum,
        ReduceOp.AVG: np.mean,
        ReduceOp.PRODUCT: np.prod,
        ReduceOp.MIN: np.min,
        ReduceOp.MAX: np.max,
        ReduceOp.BAND: np.bitwise_and.reduce,
        ReduceOp.BOR: np.bitwise_or.reduce,
        ReduceOp.BXOR: np.bitwise_xor.reduce,
    }
    for op, reference in references.items():
        tensor = given(RANK, 50, dtype=torch.float64 if op == ReduceOp.AVG else torch.int32)
        dist.all_reduce(tensor, op)
        same(tensor, reference(everyones(50).astype(int), axis=0))


def every_dtype():
    names = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
    for name in names.split():
        tensor = given(RANK, 7, dtype=getattr(torch, name))
        dist.all_reduce(tensor)
        same(tensor, everyones(7).sum(axis=0))


def every_collective_in_groups_of_every_size():
    for size in range(1, SIZE + 1):
        ranks = list(range(SIZE - size, SIZE))
        group = dist.new_group(ranks)
        if RANK in ranks:
            for count in (0, 1, FOR_A_RING):
                collectives_of(group, ranks, count)
            dist.barrier(group)
            dist.destroy_process_group(group)


def collectives_of(group, ranks, count):
    size, me, root = len(ranks), ranks.index(RANK), ranks[len(ranks) // 2]
    inputs = everyones(count, ranks=ranks)

    dist.all_reduce(tensor := given(RANK, count), group=group)
    same(tensor, inputs.sum(axis=0))
    dist.reduce(tensor := given(RANK, count).double(), root, ReduceOp.AVG, group)
    same(tensor, inputs.mean(axis=0, dtype=float) if root == RANK else inputs[me])
    dist.broadcast(tensor := given(RANK, count), root, group)
    same(tensor, given(root, count))

    count = min(count, 100)  # the rest have one algorithm for all sizes
    inputs, matrices = everyones(count, ranks=ranks), everyones(size, count, ranks=ranks)
    dist.all_gather(list(rows := torch.empty(size, count)), given(RANK, count), group)
    same(rows, inputs)
    dist.all_gather_single(flat := torch.empty(size * count), given(RANK, count), group)
    same(flat, inputs.reshape(-1))
    rows.zero_()
    dist.gather(given(RANK, count), list(rows) if root == RANK else None, root, group)
    same(rows, inputs * (root == RANK))
    dist.scatter(
        row := torch.empty(count), list(torch.from_numpy(inputs)) if root == RANK else None, root, group
    )
    same(row, inputs[me])
    dist.reduce_scatter(row, list(given(RANK, size, count)), ReduceOp.MAX, group)
    same(row, matrices.max(axis=0)[me])
    dist.reduce_scatter_single(row, given(RANK, size, count), group=group)
    same(row, matrices.sum(axis=0)[me])
    dist.all_to_all(list(rows), list(given(RANK, size, count)), group)
    same(rows, matrices[:, me])
    dist.all_to_all_single(rows.zero_(), given(RANK, size, count), group=group)
    same(rows, matrices[:, me])


def uneven_parts():
    def rows(source, target):
        return given(10 * source + target, (source + 2 * target) % 3, 2)

    inputs, expected = [rows(RANK, peer) for peer in range(SIZE)], [rows(peer, RANK) for peer in range(SIZE)]
    output = torch.empty_like(torch.cat(expected))
    dist.all_to_all_single(output, torch.cat(inputs), list(map(len, expected)), list(map(len, inputs)))
    same(output, torch.cat(expected))
    dist.all_to_all(outputs := list(map(torch.empty_like, expected)), inputs)
    same(torch.cat(outputs), torch.cat(expected))
    dist.all_gather(outputs := [torch.empty(rank) for rank in range(SIZE)], given(RANK, RANK))
    same(torch.cat(outputs), torch.cat([given(rank, rank) for rank in range(SIZE)]))


def tensors_with_gaps_or_no_dimensions():
    matrix, expected = given(RANK, 6, 5), given(RANK, 6, 5).numpy()
    dist.all_reduce(matrix.t()[::2])
    expected[:, ::2] = everyones(6, 5).sum(axis=0)[:, ::2]
    same(matrix, expected)
    dist.all_reduce(scalar := torch.tensor(1.0, requires_grad=True))
    same(scalar, SIZE)
    with torch.inference_mode():
        work = dist.all_reduce(tensor := torch.ones(2), async_op=True)
    work.wait()
    same(tensor, [SIZE, SIZE])


def several_tensors_in_one_call():
    with dist._coalescing_manager():
        dist.all_gather_single(first := torch.empty(SIZE, 2), given(RANK, 2))
        dist.all_gather_single(second := torch.empty(SIZE, 3), given(RANK, 3))
    same(first, everyones(2))
    same(second, everyones(3))
    with dist._coalescing_manager():
        dist.reduce_scatter_single(first := torch.empty(2), given(RANK, SIZE, 2))
        dist.reduce_scatter_single(second := torch.empty(3), given(RANK, SIZE, 3))
    same(first, everyones(SIZE, 2).sum(axis=0)[RANK])
    same(second, everyones(SIZE, 3).sum(axis=0)[RANK])


def objects():
    dist.all_gather_object(gathered := [None] * SIZE, {"rank": "x" * RANK})
    assert gathered == [{"rank": "x" * rank} for rank in range(SIZE)]
    dist.broadcast_object_list(items := [RANK, str(RANK)], src=1)
    assert items == [1, "1"]
    dist.gather_object(RANK, gathered if RANK == 1 else None, dst=1)
    assert RANK != 1 or gathered == list(range(SIZE))
    dist.scatter_object_list(own := [None], [-rank for rank in range(SIZE)], src=0)
    assert own == [-RANK]


def messages_match_by_tag_and_then_in_order():
    sends = [dist.isend(torch.tensor([number]), AFTER, tag=number % 2) for number in range(40)]
    for number in [*range(1, 40, 2), *range(0, 40, 2)]:
        dist.recv(tensor := torch.tensor([-1]), BEFORE, tag=number % 2)
        same(tensor, [number])
    for work in sends:
        work.wait()


def a_long_message_that_nobody_wants_yet_blocks_no_other():
    count = 300_000  # more than a channel's ring holds
    if RANK == 0:
        long = dist.isend(given(0, count), 1, tag=1)
        dist.send(torch.ones(1), 1, tag=2)
        assert not long.is_completed()
    elif RANK == 1:
        dist.recv(torch.empty(1), 0, tag=2)
    dist.barrier()
    if RANK == 0:
        long.wait()
    elif RANK == 1:
        dist.recv(tensor := torch.empty(count), 0, tag=1)
        same(tensor, given(0, count))


def batches_and_any_source():
    taken, own = torch.empty(9), torch.empty(9)
    batch = [(dist.irecv, taken, BEFORE), (dist.irecv, own, RANK)]
    batch += [(dist.isend, given(RANK, 9), AFTER), (dist.isend, given(RANK, 9), RANK)]
    for work in dist.batch_isend_irecv([dist.P2POp(*each) for each in batch]):
        work.wait()
    same(taken, given(BEFORE, 9))
    same(own, given(RANK, 9))
    if RANK:
        dist.send(given(RANK, 9), 0, tag=5)
    else:
        for _ in range(1, SIZE):
            source = dist.recv(taken, tag=5)
            same(taken, given(source, 9))


def calls_that_overlap_in_any_order():
    groups = [dist.new_group(), dist.new_group()]
    tensors = [given(RANK, 20_001), -given(RANK, 20_001)]
    order = (0, 1) if RANK % 2 else (1, 0)
    works = [dist.all_reduce(tensors[index], group=groups[index], async_op=True) for index in order]
    while not works[1].is_completed():
        pass
    assert works[0].get_future().wait()[0] is tensors[order[0]]
    same(tensors[0], everyones(20_001).sum(axis=0))
    same(tensors[1], -tensors[0])


def a_barrier_waits_for_the_last():
    dist.broadcast(until := torch.tensor(device.now + 0.2, dtype=torch.float64), 0)
    if RANK == 1:
        device.sleep(max(until.item() - device.now, 0))
    dist.barrier()
    assert device.now >= until.item() or not device.is_virtual


def rounding_does_not_depend_on_who_is_late():
    totals = []
    for late in range(SIZE):
        tensor = torch.randn(FOR_A_RING, generator=torch.Generator().manual_seed(RANK))
        device.sleep(0.05 * (late == RANK))
        dist.all_reduce(tensor)
        totals.append(tensor.numpy().tobytes())
    dist.all_gather_object(gathered := [None] * SIZE, hash(tuple(totals[0])))
    assert len(set(totals)) == len(set(gathered)) == 1


def data_parallel_gradients_are_the_mean():
    if device.is_virtual:
        return  # it imports for seconds, which ranks there do one after another. The shipped job runs it there

    def model_of(rank):
        torch.manual_seed(rank)
        return torch.nn.Sequential(torch.nn.Linear(8, 64), torch.nn.Tanh(), torch.nn.Linear(64, 64))

    alone, model = model_of(0), model_of(RANK)
    parallel = torch.nn.parallel.DistributedDataParallel(model, bucket_cap_mb=0.001)
    for _ in range(2):  # it rebuilds its buckets after the first pass
        parallel(given(RANK, 5, 8)).square().mean().backward()
        alone(torch.from_numpy(everyones(5, 8))).square().mean().backward()
    for ours, expected in zip(model.parameters(), alone.parameters(), strict=True):
        assert torch.allclose(ours.grad, expected.grad, atol=1e-6)


def what_it_lacks_is_refused():
    with raises(NotImplementedError, "dense tensors"):
        dist.all_reduce(torch.ones(2).to_sparse())
    with raises(NotImplementedError, "CPU tensors"):
        dist.group.WORLD.allreduce([torch.ones(2, device="meta")])
    with raises(NotImplementedError, "no BAND for torch.float32"):
        dist.all_reduce(torch.ones(2), ReduceOp.BAND)
    with raises(NotImplementedError, "no AVG for torch.int64"):
        dist.all_reduce(torch.tensor([1]), ReduceOp.AVG)
    with raises(NotImplementedError, "lacks PREMUL_SUM"):
        dist.all_reduce(torch.ones(2), dist._make_nccl_premul_sum(2.0))
    with raises(ValueError, "do not make a tensor of 1."):
        dist.all_gather_single(torch.empty(1), torch.ones(2))
    with raises(ValueError, "cannot be split"):
        dist.all_to_all_single(torch.empty(SIZE + 1), torch.ones(SIZE + 1))
    with raises(ValueError, "no rank 99"):
        dist.send(torch.ones(1), group_dst=99)


def a_wrong_size_and_a_timeout_are_errors():
    work = dist.isend(torch.ones(3), AFTER)
    with raises(dist.DistBackendError, "sent 12 bytes where this rank expected 8"):
        dist.recv(torch.empty(2), BEFORE)
    work.wait()
    hasty = dist.new_group(timeout=timedelta(seconds=0.1))
    with raises(dist.DistBackendError, f"timed out after 100 ms, waiting for rank {BEFORE} on h"):
        dist.recv(torch.empty(2), BEFORE, hasty)


def one_of_several_optimizers_ends_steps():
    """The test counts them. Making an optimizer takes torch seconds, so this calls the hooks without one."""
    from torch.optim.optimizer import _global_optimizer_post_hooks as hooks

    first, second, third = (torch.optim.Optimizer.__new__(torch.optim.Optimizer) for _ in range(3))
    for optimizer in [first, second] * 3 + [third] * 3:
        for hook in hooks.values():
            hook(optimizer, (), {})


def a_killed_rank_gives_the_others_an_error():
    dist.barrier()
    if RANK == SIZE - 1:
        dist.all_reduce(torch.ones(50_000), async_op=True)
        device.sleep(0.2)
        print("passed all", flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    with raises(dist.DistBackendError, f"all_reduce over mrc failed on rank {RANK}: it "):
        dist.all_reduce(torch.ones(50_000))
    print("passed all", flush=True)


for check in (
    every_reduction,
    every_dtype,
    every_collective_in_groups_of_every_size,
    uneven_parts,
    tensors_with_gaps_or_no_dimensions,
    several_tensors_in_one_call,
    objects,
    messages_match_by_tag_and_then_in_order,
    a_long_message_that_nobody_wants_yet_blocks_no_other,
    batches_and_any_source,
    calls_that_overlap_in_any_order,
    a_barrier_waits_for_the_last,
    rounding_does_not_depend_on_who_is_late,
    data_parallel_gradients_are_the_mean,
    what_it_lacks_is_refused,
    a_wrong_size_and_a_timeout_are_errors,
    one_of_several_optimizers_ends_steps,
    a_killed_rank_gives_the_others_an_error,
):
    if check.__name__ in sys.argv or len(sys.argv) == 1:
        print(check.__name__)
        check()
