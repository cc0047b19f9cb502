"""A second client, with its own reading of the specification and its default options."""

import json
import subprocess
from pathlib import Path

import pytest
from switch import learner

from mrclab.compiler import build_program

HERE = Path(__file__).parent
PYTHON = HERE.parents[1] / ".venv/finsy/bin/python"

pytestmark = [
    pytest.mark.skipif(not PYTHON.exists(), reason="finsy is not installed: run `make .venv/.finsy`"),
    pytest.mark.parametrize("address", ["embedded"], indirect=True),
]


def finsy(address, *arguments):
    command = [PYTHON, "-I", HERE / "finsy_client.py", address, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, env={})
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert (seen.pop("fresh"), seen.pop("primaries")) == ([True, False], [True, False])
    return seen


def test_finsy_connects_joins_as_backup_and_clears_the_shipped_program(address):
    program = build_program(compiler="builtin")
    seen = finsy(address, "mrc", program.p4info_path, program.json_path)
    assert seen == {"answers": [300], "entities": [3, 0]}


def test_finsy_uses_and_clears_selectors_digests_and_timeouts(address, tmp_path):
    seen = finsy(address, "learner", *learner.write_program(tmp_path))
    assert seen == {"answers": [[{"flow": 5, "port": 255}], ["ageing"]], "entities": [4, 0]}
