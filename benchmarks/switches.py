"""The embedded switch beside BMv2, and beside a loop that only receives and sends. All on p4/mrc.p4.

python benchmarks/switches.py [PART ...]    the parts are cost, goodput, boot and largest; by default, all
"""

import json
import subprocess
import sys
import time
from math import sqrt
from pathlib import Path
from statistics import median

from measure import SWITCHES, cpu_s, lab_processes, memory_bytes, note_missing_bmv2, print_table

from mrclab import Lab
from mrclab.acceleration.loader import is_accelerated
from mrclab.engines.mininet.requirements import require_machine

REPEATS = 3
SIXTY_FOUR = {"planes": 4, "leaves": 8, "spines": 8, "hosts_per_leaf": 1}
LARGEST = {"planes": 8, "leaves": 60, "spines": 4, "hosts_per_leaf": 1, "link_rate": "100kbps"}
# Every host sends across the spines.
CROSSING = [("h1", "h3"), ("h2", "h4"), ("h3", "h1"), ("h4", "h2")]
PLANES = 4
GENTLE_BPS = 2e6  # a link rate that a slow BMv2 can carry
SLOWEST_BPS, FASTEST_BPS = 0.5e6, 256e6
HALVINGS = 7  # of that range, as a ratio. They leave a step of 5%
NEAR_MISS = 0.8  # of the link rate. A run that is not valid but carries this much may have met a hiccup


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
    with Lab({"planes": PLANES, "link_rate": link_rate_bps}, engine="mininet", switch=switch) as lab:
        pids = lab_processes(switches_only=True)
        before_s = sum(map(cpu_s, pids))
        for source, target in CROSSING:
            lab.write(source, target, duration="3s")
        lab.wait("30s")
        spent_s = sum(map(cpu_s, pids)) - before_s
        result = lab.finish()
    return result, result.switch_counters["forwarded"] / spent_s


class Search:
    """Bisects the link rate, for one switch's highest valid goodput."""

    def __init__(self, switch):
        self.switch = switch
        self.valid_bps, self.invalid_bps = SLOWEST_BPS, FASTEST_BPS
        self.goodput_bps = 0

    def halve(self):
        rate_bps = round(sqrt(self.valid_bps * self.invalid_bps))
        is_good, goodput_bps, share = self._try(rate_bps)
        if not is_good and share >= NEAR_MISS:
            is_good, goodput_bps, _ = self._try(rate_bps)
        if is_good:
            self.valid_bps, self.goodput_bps = rate_bps, max(self.goodput_bps, goodput_bps)
        else:
            self.invalid_bps = rate_bps

    def _try(self, rate_bps):
        result, _ = loaded(self.switch, rate_bps)
        is_good = result.valid and result.passed
        goodput_bps = sum(flow.goodput_bps or 0 for flow in result.flows)
        verdict = "valid" if is_good else result.invalid_reason or "its flows failed"
        print(
            f"  {self.switch}, {rate_bps / 1e6:.1f} Mb/s a link: {goodput_bps / 1e6:.0f} Mb/s, {verdict}",
            file=sys.stderr,
        )
        return is_good, goodput_bps, goodput_bps / (rate_bps * PLANES * len(CROSSING))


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


def row(label, rounds, form):
    """Each kind's median, and the median of the rounds' ratios."""
    cells = [
        form.format(median(rounds[kind])) if kind in rounds else "" for kind in ("embedded", "bmv2", "loop")
    ]
    pairs = [
        (ours, theirs)
        for ours, theirs in zip(rounds["embedded"], rounds.get("bmv2", ()), strict=False)
        if theirs
    ]
    return label, *cells, f"{median(ours / theirs for ours, theirs in pairs):.2f}" if pairs else ""


def cost_rows():
    yield row("One switch: packets per CPU-second", in_turn(alone, [*SWITCHES, "loop"]), "{:,.0f}")
    rates = in_turn(lambda switch: loaded(switch, GENTLE_BPS)[1], SWITCHES)
    yield row("16 switches: packets per CPU-second", rates, "{:,.0f}")


def goodput_rows():
    searches = [Search(switch) for switch in SWITCHES]
    for _ in range(HALVINGS):
        for search in searches:
            search.halve()
    yield row(
        "Highest valid goodput", {each.switch: [each.goodput_bps / 1e6] for each in searches}, "{:.0f} Mb/s"
    )


def boot_rows():
    boots = in_turn(boot, SWITCHES)
    labels = {
        "time to ready": "{:.1f} s",
        "the switches' memory": "{:.0f} MiB",
        "the whole lab's memory": "{:.0f} MiB",
    }
    for at, (label, form) in enumerate(labels.items()):
        yield row(
            f"64 switches: {label}", {kind: [b[at] for b in each] for kind, each in boots.items()}, form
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
        f"\n512 switches and 60 hosts: ready in {ready_s:.1f} s. A permutation at 100 kb/s a link: ", end=""
    )
    print(f"{verified} flows verified, {'valid' if result.valid else 'not valid'}.")


def main(parts):
    tables = {"cost": cost_rows, "goodput": goodput_rows, "boot": boot_rows}
    known = [*tables, "largest"]
    if unknown := set(parts) - set(known):
        sys.exit(f"There is no part '{min(unknown)}'. The parts are: {', '.join(known)}.")
    parts = parts or known
    if is_accelerated():
        print("The embedded switch, and the agents beside both switches, run the build.")
    else:
        print("Everything runs as plain Python. `mrclab accelerate` makes the build.")
    if rows := [each for part in parts if part in tables for each in tables[part]()]:
        print_table(["", "Embedded", "BMv2", "Bare loop", "Embedded / BMv2"], rows)
    if "largest" in parts:
        largest()
    note_missing_bmv2()


if __name__ == "__main__":
    main(sys.argv[1:])
