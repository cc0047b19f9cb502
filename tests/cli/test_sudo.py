import os
import subprocess
import sys

import pytest


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_what_a_run_under_sudo_makes_belongs_to_the_user(tmp_path):
    command = [sys.executable, "-m", "mrclab", "run", "write", "--engine=sim", "--set=traffic.0.size=64KiB"]
    environment = {
        **os.environ,
        "SUDO_UID": "1234",
        "SUDO_GID": "4321",
        "MPLCONFIGDIR": str(tmp_path / "plots"),
    }
    subprocess.run(
        [*command, "--set=expect={}"], cwd=tmp_path, env=environment, check=True, capture_output=True
    )
    made = [tmp_path / "runs", *(tmp_path / "runs").rglob("*")]
    assert len(made) >= 5 and {(path.stat().st_uid, path.stat().st_gid) for path in made} == {(1234, 4321)}
    assert tmp_path.stat().st_uid == 0
