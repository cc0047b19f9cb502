"""Running an experiment in a process of its own, to see what it costs."""

import json
import subprocess
import sys
from dataclasses import dataclass

from mrclab import Result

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


def measure(experiment, **options):
    command = [sys.executable, "-c", _CHILD, json.dumps({"experiment": experiment, **options})]
    result, wall_s, peak_bytes = json.loads(
        subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    )
    cost = Cost(Result.model_validate(result), wall_s, peak_bytes)
    if not all(flow.verified for flow in cost.result.flows):
        sys.exit(f"{experiment} with {options} did not deliver its data")
    return cost


def print_table(headings, rows):
    """In Markdown, as the manual has it."""
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
