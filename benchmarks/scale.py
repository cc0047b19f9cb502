"""The flow engine's time and memory on `scale/hour`, and how they grow with the hosts and the hours."""

from measure import measure, print_table

from mrclab.inputs.units import format_size
from mrclab.report.losses import format_hours

ROCE = {"transport": {"name": "roce", "convergence": "1s", "params": {"qps": 8, "pfc": True}}}
TENTH_OF_THE_HOSTS = {"topology.leaves": 48}
TENTH_OF_THE_TIME = {"operations.for": "6min", "faults.reboot.at": "3min", "faults.reboot.for": "12s"}
CASES = {
    "An hour on 131,072 GPUs": {},
    "An hour on 12,288": TENTH_OF_THE_HOSTS,
    "6 minutes on 131,072": TENTH_OF_THE_TIME,
}


def rows():
    for transport, choice in (("MRC", {}), ("RoCE", ROCE)):
        # So that the constants are in the cache.
        measure("scale/hour", set=choice | TENTH_OF_THE_HOSTS | TENTH_OF_THE_TIME)
        whole_s = None
        for name, changes in CASES.items():
            cost = measure("scale/hour", set=choice | changes)
            whole_s, lost = whole_s or cost.wall_s, format_hours(cost.result.jobs[0].gpu_hours_lost)
            yield (
                transport,
                name,
                f"{cost.wall_s:.0f} s",
                f"{whole_s / cost.wall_s:.1f}",
                format_size(cost.peak_bytes),
                lost,
            )


if __name__ == "__main__":
    print_table(
        ["Transport", "Case", "Wall time", "The first, over this", "Peak memory", "GPU-hours lost"], rows()
    )
