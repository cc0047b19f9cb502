"""The wheel holds every shipped file, and works away from the checkout and behind a dead proxy."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHIPPED = ("mrclab", "hosts", "controller", "p4", "topologies", "experiments", "labs")
PROXIES = ("http_proxy", "https_proxy", "grpc_proxy", "all_proxy")

# An editable install's finder would supply, from the checkout, whatever the wheel lacks.
SITECUSTOMIZE = """\
import sys
sys.meta_path[:] = [f for f in sys.meta_path if "__editable__" not in f.__module__]
sys.path[:] = [entry for entry in sys.path if "__editable__" not in entry]
"""


def call(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def output(done, status=0):
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def tracked():
    if not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    names = output(call("git", "ls-files", "-z", cwd=ROOT)).split("\0")
    return [name for name in names if (ROOT / name).is_file()]


@pytest.fixture(scope="module")
def wheel(tracked, tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for name in tracked:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    output(call(sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=source))
    (built,) = (source / "dist").glob("*.whl")
    return built


@pytest.fixture(scope="module")
def target(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    options = "--no-deps", "--no-index", "--no-compile", "--disable-pip-version-check"
    output(call(sys.executable, "-m", "pip", "install", *options, "--target", folder, wheel, cwd=folder))
    (folder / "sitecustomize.py").write_text(SITECUSTOMIZE)
    return folder


@pytest.fixture
def python(target, tmp_path, monkeypatch):
    with socket.socket() as closed:  # bound but not listening, so it refuses every connection
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        for name in ("no_proxy", "NO_PROXY", "no_grpc_proxy", "PYTHONDONTWRITEBYTECODE"):
            monkeypatch.delenv(name, raising=False)
        for name in (*PROXIES, *map(str.upper, PROXIES)):
            monkeypatch.setenv(name, proxy)
        monkeypatch.setenv("PYTHONPATH", str(target))
        monkeypatch.setenv("MRCLAB_COMPILER", "builtin")
        yield lambda *arguments, typed="": call(sys.executable, *arguments, cwd=tmp_path, input=typed)


@pytest.fixture
def mrclab(python, target):
    return lambda *arguments, typed="": python(target / "bin" / "mrclab", *arguments, typed=typed)


def test_the_wheel_holds_the_shipped_files_and_no_others(tracked, wheel):
    shipped = [name for name in tracked if name.split("/")[0] in SHIPPED]
    assert {name.split("/")[0] for name in shipped} == set(SHIPPED)
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == {name if name.startswith("mrclab/") else f"mrclab/{name}" for name in shipped}


def test_every_library_that_is_imported_is_declared(tracked):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    requirements = sum(
        (extras[name] for name in ("dask", "flow", "pandas", "torch")), project["dependencies"]
    )
    declared = {re.match(r"[\w-]+", requirement)[0] for requirement in requirements}
    sources = [ROOT / name for name in tracked if name.split("/")[0] in SHIPPED and name.endswith(".py")]
    text = "".join(source.read_text(encoding="utf-8") for source in sources)
    imported = {name for _, name in re.findall(r"^ *(import|from(?= [\w.]+ import)) (\w+)", text, re.M)}
    providers = packages_distributions()
    for name in imported - sys.stdlib_module_names - {"mrclab"}:
        assert declared & {provider.lower().replace("_", "-") for provider in providers.get(name, [name])}, (
            name
        )


def test_the_installed_copy_is_the_one_imported(python, target):
    packages = ["mrclab", *(f"mrclab.{name}" for name in SHIPPED[1:])]
    script = f"import importlib\nfor name in {packages}: print(*importlib.import_module(name).__path__)"
    folders = output(python("-c", script)).splitlines()
    assert folders == [str(target.joinpath(*name.split("."))) for name in packages]


def test_topo_carries_a_write(mrclab):
    shown = output(mrclab("topo", "--engine", "sim", typed="write h1 h3 64KiB\nexit\n"))
    assert any("h1 -> h3: 64 KiB" in line and "verified" in line for line in shown.splitlines())


def test_run_finds_an_example_with_its_own_p4_and_python(mrclab, tmp_path):
    shown = output(mrclab("run", "telemetry/slow-uplink", "--engine", "sim", "--out", "out"))
    assert "verified" in shown
    assert "<svg" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_a_lab_starts_and_is_checked(mrclab, tmp_path):
    output(mrclab("lab", "start", "2", "lab", "--student", "s1001"))
    assert (tmp_path / "lab" / "picture.svg").is_file()
    shown = output(mrclab("lab", "check", "2", "lab"), status=1)
    assert "p1l1 dropped a packet" in shown


def test_compile_writes_the_pipeline(mrclab, target, tmp_path):
    output(mrclab("compile", target / "mrclab" / "p4" / "mrc.p4"))
    assert "usid_route" in (tmp_path / "mrc.json").read_text()
    assert "usid_route" in (tmp_path / "mrc.p4info.txtpb").read_text()


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="needs root")
def test_root_leaves_no_cache_in_another_users_home(mrclab, target, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    os.chown(home, 65534, 65534)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert "Wrote mrc.json" in output(mrclab("compile", target / "mrclab" / "p4" / "mrc.p4"))
    assert not list(home.iterdir())
