import shutil

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("bmv2"):
        for program in ("simple_switch_grpc", "p4c-bm2-ss"):
            if not shutil.which(program):
                pytest.skip(f"{program} is not on PATH")


@pytest.fixture(autouse=True)
def _no_settings_from_the_shell(monkeypatch):
    monkeypatch.delenv("MRCLAB_ENGINE", raising=False)
    monkeypatch.delenv("MRCLAB_SWITCH", raising=False)
