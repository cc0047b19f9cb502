"""What the benchmarks share: the cost of a run or of a process, and printing it."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass

import psutil

from mrclab import Result

SWITCHES = ["embedded", "bmv2"] if shutil.which("simple_switch_grpc") else ["embedded"]

_CHILD = """
import json, resource, sys, time
from mrclab import run
started = time.perf_counter()
result = run(**json.loads(sys.argv[1]))
wall_s = time.perf_counter() - started
print(json.dumps([result.plain(), wall_s, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024]))
"""


@dataclass
class Cost:
    result: Result
    wall_s: float  # from reading the experiment to having its result; Python's start-up is left out
    peak_bytes: int

    @property
    def packets(self):
        return sum(flow.packets for flow in self.result.flows)


def measure(experiment, environment=None, **options):
    command = [sys.executable, "-Pc", _CHILD, json.dumps({"experiment": experiment, **options})]
    result, wall_s, peak_bytes = json.loads(
        subprocess.run(
            command, check=True, env=os.environ | (environment or {}), stdout=subprocess.PIPE
        ).stdout
    )
    cost = Cost(Result.model_validate(result), wall_s, peak_bytes)
    if not all(flow.verified for flow in cost.result.flows):
        sys.exit(f"{experiment} with {options} did not deliver its data")
    return cost


def lab_processes(switches_only=False):
    """This process and all that it started, or only the switches among them."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    signs = ("simple_switch_grpc", "mrclab.switch.daemon") if switches_only else ("",)
    return [each.pid for each in processes if any(sign in _command(each) for sign in signs)]


def _command(process):
    try:
        return " ".join(process.cmdline())
    except psutil.Error:  # it has just ended
        return ""


def cpu_s(pid):
    """Of all its threads, in the kernel too."""
    return time.clock_gettime(~pid << 3 | 2)


def memory_bytes(pid):
    """Its proportional set size, so that a library that many processes share counts once."""
    try:
        return psutil.Process(pid).memory_full_info().pss
    except psutil.Error:
        return 0


def own_memory_bytes(pid):
    """What it holds apart from files. Unlike the above, it does not move when other programs start."""
    try:
        memory = psutil.Process(pid).memory_info()
    except psutil.Error:
        return 0
    return memory.rss - memory.shared


def note_missing_bmv2():
    if "bmv2" not in SWITCHES:
        print("\nBMv2 is not on PATH, so it was left out.")


def print_table(headings, rows):
    """In Markdown, as the manual has it."""
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
