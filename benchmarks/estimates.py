"""What `--dry-run` foresees, against what `mrclab run` then takes. The prices are in mrclab/runs/cost.py.

    python benchmarks/estimates.py [WORD ...]    only the runs whose name or engine holds one of the words

In the simulator it measures CPU time and the peak resident size. On Mininet it measures the time on the
clock and the memory of all the lab's processes, so it needs an idle machine. Exits 1 if any is out by
more than a factor of two.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import yaml
from measure import SWITCHES, memory_bytes, print_table

from mrclab.inputs.units import format_size
from mrclab.runs.cost import PRICES
from mrclab.runs.runner import Plan
from mrclab.spec.experiment import experiment_document

EXPERIMENTS = Path(__file__).parent.parent / "experiments"
FACTOR = 2
FAST = {"link_rate": "100G"}
FAR = FAST | {"planes": 8, "link_delay": "10ms"}
RING = ["h1", "h9", "h2", "h10"]


def roce(qps):
    return {"name": "roce", "params": {"qps": qps}}


def case(topology, transport, faults=(), **traffic):
    return {"topology": topology, "transport": transport, "traffic": [traffic], "faults": list(faults)}


def write(topology, transport, size, faults=(), **keys):
    return case(topology, transport, faults, to="h3", size=size, **{"from": "h1"}, **keys)


def flap(period):
    return [{"link": ["p1l2", "p1s1"], "do": "flap", "period": period}]


# Each makes one price matter.
CASES = {
    "wide/mrc": case(
        "8x100g-128", "mrc", pattern="alltoall", size="64KiB", hosts=[f"h{n}" for n in range(1, 129, 2)]
    ),
    "wide/roce": case("8x100g-32", roce(8), pattern="alltoall", size="1MiB"),
    "wide/metaroce": case("8x100g-32", "metaroce", pattern="alltoall", size="2MiB"),
    "wide/idle": write("8x100g-1024", "mrc", "4KiB"),
    "wide/incast": case("8x100g-128", "mrc", pattern="incast", to="h1", size="1MiB"),
    "wide/incast-roce": case("8x100g-32", roce(8), pattern="incast", to="h1", size="2MiB"),
    "wide/incast-metaroce": case("8x100g-32", "metaroce", pattern="incast", to="h1", size="1MiB"),
    "many/connections": case(FAST, "mrc", pattern="permutation", size="4KiB", connections=2500),
    "many/qps": case("8x100g", roce(256), pattern="permutation", size="4KiB", connections=25),
    "many/steps": case("8x100g", "mrc", pattern="allreduce", hosts=RING, size="1KiB", steps=1000),
    "long/mrc": write(FAST | {"planes": 1}, "mrc", "256MiB"),
    "long/roce": write(FAST | {"planes": 1}, "roce", "256MiB"),
    "long/metaroce": write(FAST | {"planes": 1}, "metaroce", "128MiB"),
    "long/slow": write("default", "mrc", "128MiB"),
    "far/mrc": write(FAR, "mrc", "256MiB"),
    "far/roce": write(FAR, roce(8), "512MiB"),
    "far/metaroce": write(FAR, "metaroce", "256MiB"),
    "tensor": case(FAST, "mrc", pattern="allreduce", size="32MiB"),
    "flap/mrc": write("default", "mrc", "4KiB", flap("100ms"), at="1000s"),
    "flap/roce": write("default", "roce", "4KiB", flap("100ms"), at="300s"),
}


def runs():
    """Each as its name, the experiment, the engine and the switch."""
    for path in sorted(EXPERIMENTS.rglob("*.yaml")):
        name = path.relative_to(EXPERIMENTS).with_suffix("").as_posix()
        yield name, name, "sim", "embedded"
        if yaml.safe_load(path.read_text()).get("engine") != "sim":
            for switch in SWITCHES:
                yield name, name, "mininet", switch
    for name, experiment in CASES.items():
        yield name, experiment, "sim", "embedded"


def foreseen(experiment, engine, switch):
    plan = Plan.from_document(experiment_document(experiment))
    return plan.cost(plan.lab(engine, switch, None, None, False))


def measured(experiment, engine, switch):
    """Seconds and bytes."""
    with tempfile.TemporaryDirectory() as folder:
        if not isinstance(experiment, str):
            Path(folder, "case.yaml").write_text(yaml.safe_dump(experiment))
            experiment = "case.yaml"
        command = [sys.executable, "-m", "mrclab", "run", experiment, "--engine", engine, "--switch", switch]
        began_s = time.monotonic()
        process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        peak_bytes = 0
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            # The kernel's own peak would count this process too, as the child began as a copy of it.
            if engine == "sim":
                peak_bytes = max(peak_bytes, resident_peak_bytes(process.pid))
            else:
                family = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(memory_bytes(each.pid) for each in family))
            time.sleep(0.05 if engine == "sim" else 0.3)
        if not list(Path(folder).glob("runs/*/result.json")):
            sys.exit(f"{experiment} gave no result")
        usage = ended[2]
        return usage.ru_utime + usage.ru_stime if engine == "sim" else time.monotonic() - began_s, peak_bytes


def resident_peak_bytes(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(1024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM"))


def dearest(cost, unit):
    return max(cost.counts, key=lambda item: cost.counts[item] * getattr(PRICES[item], unit))


def rows(words, misses):
    for name, *run in runs():
        where = "sim" if run[1] == "sim" else f"mininet, {run[2]}"
        if words and not any(word in f"{name} {where}" for word in words):
            continue
        cost, (seconds, peak_bytes) = foreseen(*run), measured(*run)
        ratios = cost.seconds / seconds, cost.memory_bytes / peak_bytes
        if not all(1 / FACTOR <= ratio <= FACTOR for ratio in ratios):
            misses.append(f"{name} ({where})")
        yield (
            *(name, where),
            *(f"{cost.seconds:.1f} s", f"{seconds:.1f} s", f"{ratios[0]:.2f}", dearest(cost, "seconds")),
            *(
                format_size(cost.memory_bytes),
                format_size(peak_bytes),
                f"{ratios[1]:.2f}",
                dearest(cost, "bytes"),
            ),
        )


if __name__ == "__main__":
    misses = []
    columns = ["Foreseen", "Measured", "Ratio", "Mostly"]
    print_table(["Run", "Engine", *columns, *columns], rows(sys.argv[1:], misses))
    sys.exit(f"\nOut by more than a factor of {FACTOR}: {', '.join(misses)}" if misses else 0)
