"""The README's commands. `make test` is the one that is running."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from commandline import mrclab
from walkthrough import steps_of

ROOT = Path(__file__).parent.parent
STEPS = {step.command.partition("#")[0].strip(): step for step in steps_of(ROOT / "README.md")}


@pytest.mark.parametrize("command", [command for command in STEPS if not command.startswith("make")])
@pytest.mark.slow
def test_a_command(command, tmp_path):
    program, *arguments = command.split()
    done = mrclab(*arguments, cwd=tmp_path)
    assert (program, done.status) == ("mrclab", 0), done.text


@pytest.mark.mininet
@pytest.mark.parametrize("target", ["topo", "demo"])
def test_a_make_target(target, tmp_path):
    """Runs what make would, with the README's lines typed at the prompt, and with no limit on time."""
    assert f"make {target}" in STEPS
    environment = {**os.environ, "MAKEFLAGS": ""}
    recipe = subprocess.check_output(
        [shutil.which("make"), "-sn", target], cwd=ROOT, env=environment, text=True
    )
    program, *arguments = recipe.splitlines()[-1].replace('"', "").split()
    typed = "".join(f"{line}\n" for step in STEPS.values() for line in step.typed)
    done = mrclab(*arguments, *["--set=expect={}"] * (target == "demo"), cwd=tmp_path, stdin=typed)
    assert (program, done.status) == (".venv/bin/mrclab", 0) and "error:" not in done.text, done.text
    assert "verified" in done.text and ("repaired" in done.text or "in use again" in done.text)
