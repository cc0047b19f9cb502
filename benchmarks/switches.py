"""The embedded switch beside BMv2, and beside a loop that only receives and sends. All on p4/mrc.p4."""

import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from measure import SWITCHES, cpu_s, lab_processes, memory_bytes, note_missing_bmv2, print_table

from mrclab import Lab
from mrclab.engines.mininet.requirements import require_machine

REPEATS = 3
SIXTY_FOUR = {"planes": 4, "leaves": 8, "spines": 8, "hosts_per_leaf": 1}
LARGEST = {"planes": 8, "leaves": 8, "spines": 8, "hosts_per_leaf": 8, "link_rate": "100kbps"}
# Every host sends across the spines.
CROSSING = [("h1", "h3"), ("h2", "h4"), ("h3", "h1"), ("h4", "h2")]


def alone(kind):
    command = [
        *require_machine("embedded"),
        sys.executable,
        str(Path(__file__).with_name("one_switch.py")),
        kind,
    ]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def loaded(switch, link_rate_bps):
    """The run's result, and the switches' packets per CPU-second."""
    with Lab({"link_rate": link_rate_bps}, engine="mininet", switch=switch) as lab:
        pids = lab_processes(switches_only=True)
        before_s = sum(map(cpu_s, pids))
        for source, target in CROSSING:
            lab.write(source, target, duration="3s")
        lab.wait("30s")
        spent_s = sum(map(cpu_s, pids)) - before_s
        result = lab.finish()
    return result, result.switch_counters["forwarded"] / spent_s


def highest_valid_bps(switch):
    """The link rate rises by a fifth at a time, until two runs in a row are not valid."""
    best_bps, misses, rate_bps = 0, 0, 4e6
    while misses < 2:
        result, _ = loaded(switch, round(rate_bps))
        is_good = result.valid and result.passed
        misses = 0 if is_good else misses + 1
        best_bps = max(best_bps, is_good * sum(flow.goodput_bps for flow in result.flows))
        rate_bps *= 1.2
    return best_bps


def boot(switch):
    lab = Lab(SIXTY_FOUR, engine="mininet", switch=switch)
    started_s = time.monotonic()
    with lab:
        ready_s = time.monotonic() - started_s
        return ready_s, *(sum(map(memory_bytes, lab_processes(only))) / 2**20 for only in (True, False))


def in_turn(measure, kinds):
    """Each kind's measurements. They alternate, since the machine's speed drifts."""
    rounds = [[measure(kind) for kind in kinds] for _ in range(REPEATS)]
    return dict(zip(kinds, zip(*rounds, strict=True), strict=True))


def row(label, figures, form):
    cells = [form.format(figures[kind]) if kind in figures else "" for kind in ("embedded", "bmv2", "loop")]
    return label, *cells, f"{figures['embedded'] / figures['bmv2']:.2f}" if figures.get("bmv2") else ""


def rows():
    rates = in_turn(alone, [*SWITCHES, "loop"])
    yield row(
        "One switch: packets per CPU-second", {kind: median(each) for kind, each in rates.items()}, "{:,.0f}"
    )
    rates = in_turn(lambda switch: loaded(switch, 5e6)[1], SWITCHES)
    yield row(
        "16 switches: packets per CPU-second", {kind: median(each) for kind, each in rates.items()}, "{:,.0f}"
    )
    yield row(
        "Highest valid goodput",
        {switch: highest_valid_bps(switch) / 1e6 for switch in SWITCHES},
        "{:.0f} Mb/s",
    )
    boots = in_turn(boot, SWITCHES)
    labels = {
        "time to ready": "{:.1f} s",
        "the switches' memory": "{:.0f} MiB",
        "the whole lab's memory": "{:.0f} MiB",
    }
    for at, (label, form) in enumerate(labels.items()):
        yield row(
            f"64 switches: {label}", {kind: median(b[at] for b in each) for kind, each in boots.items()}, form
        )


def largest():
    started_s = time.monotonic()
    with Lab(LARGEST, engine="mininet", switch="embedded") as lab:
        ready_s = time.monotonic() - started_s
        lab.traffic(pattern="permutation", size="256KiB")
        lab.wait("2min")
        result = lab.finish()
    verified = sum(flow.verified for flow in result.flows)
    print(
        f"\n128 switches and 64 hosts: ready in {ready_s:.1f} s. A permutation at 100 kb/s a link: ", end=""
    )
    print(f"{verified} flows verified, {'valid' if result.valid else 'not valid'}.")


if __name__ == "__main__":
    print_table(["", "Embedded", "BMv2", "Bare loop", "Embedded / BMv2"], rows())
    largest()
    note_missing_bmv2()
