"""Long and noisy runs, which `make test` has no time for: soak.py [storm|noise] [SWITCH...]"""

import subprocess
import sys

from measure import SWITCHES, lab_processes, note_missing_bmv2, own_memory_bytes, print_table

import mrclab
from mrclab import Lab

MINUTES = 10
NOISY_RUNS = 20


def storm(switch):
    """Training jobs, one after another, while uplinks flap and a spine reboots every 20 s."""
    with Lab({"link_rate": "2Mbps"}, engine="mininet", switch=switch) as lab:
        lab.fault(do="storm", link="uplinks", period="2s", down_for="1s")
        spines = [name for name, node in lab.fabric.switches.items() if node.role == "spine"]
        for number in range(3 * MINUTES):
            lab.fault(do="reboot", switch=spines[number % len(spines)], at=20 * number + 10, for_="3s")
        memory = []
        while lab.now < 60 * MINUTES:
            lab.job(pattern="training", size="512KiB", steps=50, compute="100ms").wait()
            memory.append(sum(map(own_memory_bytes, lab_processes())) / 2**20)
        result = lab.finish()
    steps = sum(len(job.step_seconds) for job in result.jobs)
    return (
        switch,
        f"{steps:,}, {'all verified' if all(job.verified for job in result.jobs) else 'NOT VERIFIED'}",
        f"{sum(flow.bytes for flow in result.flows) / 2**20:,.0f} MiB",
        result.switch_reboots,
        sum(flow.evictions for flow in result.flows),
        f"{memory[0]:.0f}, {memory[len(memory) // 2]:.0f}, {memory[-1]:.0f} MiB",
        "yes" if result.valid else result.invalid_reason,
    )


def noise(switch):
    """The demo's write with no fault, while another process spins."""
    spin = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"
    with subprocess.Popen([sys.executable, "-c", spin]) as busy:
        try:
            options = {"engine": "mininet", "switch": switch, "set": {"faults": [], "expect": {}}}
            results = [mrclab.run("link-flap", **options) for _ in range(NOISY_RUNS)]
        finally:
            busy.kill()
    valid = [result for result in results if result.valid]
    return switch, sum(r.passed for r in results), len(valid), sum(r.flows[0].evictions > 0 for r in valid)


if __name__ == "__main__":
    words = sys.argv[1:]
    switches = [word for word in words if word in SWITCHES] or SWITCHES
    if "noise" not in words:
        headings = [
            "Switch",
            "Steps",
            "Moved",
            "Reboots",
            "Evictions",
            "Memory: early, midway, last",
            "Valid",
        ]
        print_table(headings, map(storm, switches))
    if "storm" not in words:
        print_table(
            ["Switch", f"Verified, of {NOISY_RUNS}", "Valid", "Valid, with an eviction"], map(noise, switches)
        )
    note_missing_bmv2()
