"""The simulator's speed, and how its time and memory grow."""

from measure import measure, print_table

from mrclab.inputs.units import format_size

RUNS = [
    ("128 hosts, 2 MB each; median of 3", "scale/permutation-128", {}, 3),
    ("1,024 hosts, 256 KiB each", "scale/permutation-1024", {}, 1),
    ("16 hosts, 4 MiB each", "scale/permutation-128", {"topology": "8x100g", "traffic.0.size": "4MiB"}, 1),
    ("16 hosts, 40 MiB each", "scale/permutation-128", {"topology": "8x100g", "traffic.0.size": "40MiB"}, 1),
]


def rows():
    for label, experiment, changes, repeats in RUNS:
        costs = sorted(
            (measure(experiment, set=changes) for _ in range(repeats)), key=lambda cost: cost.wall_s
        )
        cost = costs[repeats // 2]
        rate = cost.packets / cost.wall_s
        yield label, f"{cost.packets:,}", f"{cost.wall_s:.1f} s", f"{rate:,.0f}", format_size(cost.peak_bytes)


if __name__ == "__main__":
    print_table(["Permutation on 8 x 100G", "Data packets", "Wall time", "Per second", "Peak memory"], rows())
