"""Incasts of 2 to 1,023 senders: does each complete, evict nothing, and fill the receiver's ports?"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from math import ceil

import mrclab

SENDERS = [2, 16, 32, 64, 99, 128, 200, 300, 504, 1023]
FABRICS = list(product(["10M", "100G"], [1, 8]))
HOSTS_PER_LEAF, SPINES = 32, 8
LEAST_EFFICIENCY, FROM_SENDERS = 0.75, 16


def try_incast(senders, fabric, size):
    rate, planes = fabric
    leaves = ceil((senders + 1) / HOSTS_PER_LEAF)
    topology = {
        "planes": planes,
        "leaves": leaves,
        "spines": SPINES if leaves > 1 else 0,
        "hosts_per_leaf": min(senders + 1, HOSTS_PER_LEAF),
        "link_rate": rate,
    }
    hosts = [f"h{number}" for number in range(2, senders + 2)]
    traffic = {"pattern": "incast", "from": hosts, "to": "h1", "size": size}
    result = mrclab.run({"topology": topology, "traffic": [traffic], "timeout": "3600s"}, engine="sim")
    (incast,) = result.traffic
    efficient = senders < FROM_SENDERS or incast.efficiency >= LEAST_EFFICIENCY
    held = result.passed and efficient and not incast.evictions
    return held, f"{incast.efficiency:.2f}" + ("" if held else f" FAILED, {incast.evictions} evictions")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="32KiB", help="from each sender")
    parser.add_argument("senders", type=int, nargs="*", default=SENDERS)
    options = parser.parse_args()
    print("| Senders |", " | ".join(f"{planes} x {rate}" for rate, planes in FABRICS), "|")
    all_held = True
    with ProcessPoolExecutor() as pool:
        rows = {
            senders: [pool.submit(try_incast, senders, fabric, options.size) for fabric in FABRICS]
            for senders in options.senders
        }
        for senders, row in rows.items():
            held, cells = zip(*(cell.result() for cell in row), strict=True)
            print(f"| {senders:,} |", " | ".join(cells), "|", flush=True)
            all_held &= all(held)
    return 0 if all_held else 1


if __name__ == "__main__":
    sys.exit(main())
