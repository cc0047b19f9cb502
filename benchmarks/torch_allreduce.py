"""The bus bandwidth of torch.distributed.all_reduce over the mrc backend. Needs `make torch`.

python benchmarks/torch_allreduce.py TOPOLOGY ENGINE HOSTS SIZE...
"""

import os
import shlex
import sys
from statistics import median

from mrclab import Lab, verbs
from mrclab.inputs.units import format_rate, format_time, parse_size

REPEATS = 3


def be_a_rank(sizes):
    import torch
    import torch.distributed as dist

    dist.init_process_group("mrc")
    device, ranks = verbs.open_device(), dist.get_world_size()
    for size in sizes:
        times = []
        for _ in range(REPEATS):
            tensor = torch.ones(parse_size(size) // 4)
            dist.barrier()
            start_s = device.now
            dist.all_reduce(tensor)
            times.append(device.now - start_s)
            assert tensor.eq(ranks).all()
        dist.all_reduce(slowest := torch.tensor(times), dist.ReduceOp.MAX)
        seconds = median(slowest.tolist())
        bus_bps = 8 * tensor.nbytes * 2 * (ranks - 1) / ranks / seconds
        print(
            f"{size}: {format_time(seconds)}, {format_rate(bus_bps)}, {bus_bps / device.rate_bps:.1%} of line rate"
        )


def launch(topology, engine, hosts, *sizes):
    with Lab(topology, engine=engine) as lab:
        program = lab.launch(shlex.join(["python", __file__, *sizes]), hosts)
        result = program.wait()
        print(program.output(result.hosts[0]), end="")
    sys.exit(result.error)


if __name__ == "__main__":
    if "MRCLAB_PROGRAM" in os.environ:
        be_a_rank(sys.argv[1:])
    elif len(sys.argv) > 4:
        launch(*sys.argv[1:])
    else:
        sys.exit(__doc__)
