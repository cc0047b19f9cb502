"""Runs the cases through either switch, with any compiled form of the program.

To record BMv2's answers again, after a change to the P4 or the cases:

    PYTHONPATH=tests .venv/bin/python -m packets.harness
"""

import json
import pickle
import subprocess
import sys
from pathlib import Path

from packets.cases import CASES, H1, PORTS, Case

from mrclab.compiler import build_program
from mrclab.engines.mininet.requirements import lab_environment, require_machine
from mrclab.fabric.program import Program
from mrclab.switch import Switch, load_pipeline

RECORDED = Path(__file__).with_name("bmv2.jsonl")


def _answer(outputs, counters):
    """As JSON holds it: what each frame became, and the counters that are not zero."""
    return {
        "outputs": [[[port, frame.hex()] for port, frame in frames] for frames in outputs],
        "counters": {
            name: {str(port): list(count) for port, count in cells.items() if any(count)}
            for name, cells in counters.items()
            if any(map(any, cells.values()))
        },
    }


def run_embedded(program: Program, cases: dict[str, Case]):
    pipeline = load_pipeline(program.json_path.read_text())
    answers = {}
    for name, case in cases.items():
        switch = Switch(pipeline)
        for entry in case.entries():
            switch.insert(entry)
        outputs = [
            [(port, output) for port, _, output in switch.process(frame, H1, now)]
            for now, frame in enumerate(case.frames, 1)
        ]
        counters = {
            counter.rpartition(".")[2]: {port: switch.counter(counter, port) for port in PORTS}
            for counter in switch.counter_names()
        }
        answers[name] = _answer(outputs, counters)
    return answers


def run_bmv2(program: Program, cases: dict[str, Case]):
    """On veths, in namespaces that end with the run."""
    job = program, PORTS, H1, [(case.entries(), case.frames) for case in cases.values()]
    done = subprocess.run(
        [*require_machine("bmv2"), sys.executable, "-P", str(Path(__file__).with_name("live_bmv2.py"))],
        input=pickle.dumps(job),
        stdout=subprocess.PIPE,
        env=lab_environment(),
        timeout=120,
        check=True,
    )
    return {name: _answer(*result) for name, result in zip(cases, pickle.loads(done.stdout), strict=True)}


def recorded():
    return dict(map(json.loads, RECORDED.read_text().splitlines()))


if __name__ == "__main__":
    lines = [json.dumps(item, separators=(",", ":")) for item in run_bmv2(build_program(), CASES).items()]
    RECORDED.write_text("\n".join(lines) + "\n")
