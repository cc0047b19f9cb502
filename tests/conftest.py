import functools
import os
import shutil
from importlib.util import find_spec

import pytest
from hypothesis import HealthCheck, settings

from mrclab.acceleration.sources import library_folder

# Or gRPC restarts its threads in a child that pexpect has forked, and can abort it before it runs its program.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

# The tests run the plain sources, unless MRCLAB_ACCELERATE=on asks for their build.
os.environ.setdefault("MRCLAB_ACCELERATE", "off")

# Under `make fuzz`, only this process needs AddressSanitizer. p4c cannot run with it.
if "MRCLAB_FUZZ_ROUNDS" in os.environ:
    os.environ.pop("LD_PRELOAD", None)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("bmv2"):
        for program in ("simple_switch_grpc", "p4c-bm2-ss"):
            if not shutil.which(program):
                pytest.skip(f"{program} is not on PATH")
    if item.get_closest_marker("compiled") and os.environ["MRCLAB_ACCELERATE"] != "on":
        pytest.skip("it needs the compiled modules: run `make test-compiled`")
    if item.get_closest_marker("torch") and not find_spec("torch"):
        pytest.skip("PyTorch is not installed: run `make torch`")
    if item.get_closest_marker("mininet"):
        for check in machine_checks():
            if not check.ok:
                pytest.skip(f"{check.name}: {check.detail}")


@functools.cache
def machine_checks():
    from mrclab.engines.mininet.requirements import quick_checks

    return quick_checks()[0]


@pytest.fixture(scope="module", params=["embedded", pytest.param("bmv2", marks=pytest.mark.bmv2)])
def switch(request):
    return request.param


@pytest.fixture(scope="module", params=["builtin", pytest.param("p4c", marks=pytest.mark.bmv2)])
def compiler(request):
    return request.param


@pytest.fixture(scope="session", autouse=True)
def _a_cache_of_its_own(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        built = library_folder()
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        if os.environ["MRCLAB_ACCELERATE"] == "on":
            library_folder().parent.mkdir()
            library_folder().symlink_to(built)
        patch.delenv("MRCLAB_COMPILER", raising=False)
        yield


@pytest.fixture(autouse=True)
def _no_settings_from_the_shell(monkeypatch):
    monkeypatch.delenv("MRCLAB_ENGINE", raising=False)
    monkeypatch.delenv("MRCLAB_SWITCH", raising=False)
