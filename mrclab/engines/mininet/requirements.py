"""What the Mininet engine needs of a machine, and what it can be asked to emulate."""

import importlib.util
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mrclab.engines.mininet.channel import ending
from mrclab.errors import InputError, MrclabError
from mrclab.fabric.graph import Fabric
from mrclab.inputs.units import format_rate, format_size, format_time

BMV2 = "simple_switch_grpc"
USE_SIM = "Use --engine sim."

MAX_SWITCHES = 512
MAX_HOSTS = 128
MAX_RATE_BPS = 1e9
MAX_DELAY_S = 100e-6  # less than a veth and a switch take anyway

# Each with its Debian package.
PROGRAMS = {
    "mnexec": "mininet",
    "ifconfig": "net-tools",
    "ip": "iproute2",
    "tc": "iproute2",
    "unshare": "util-linux",
    "bash": "bash",
}
_VERSION_OPTIONS = {"mnexec": "-v", "ip": "-V", "tc": "-V", "ping": "-V", "xterm": "-version"}
ANSWER_TIMEOUT_S = 15.0

# Should another package have upgraded protobuf, only its pure Python form can still load the shell's bindings.
PYTHON_FOR_P4RUNTIME_SHELL = ["env", "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION=python", sys.executable, "-P"]
_INSTALL_P4RUNTIME_SHELL = "Install it with: pip install 'mrclab[p4rt]'"

_NAMESPACES = ["--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
_AS_ROOT = ["--user", "--map-root-user"]
_SOME_USER = 1000
_USER_NAMESPACE_SWITCHES = {  # the value that refuses them, and one that allows them
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "10000"),
}


class Check(NamedTuple):
    name: str
    ok: bool
    detail: str = ""  # what was found, or what is wrong
    fix: str = ""
    broken: bool = False  # it is there, but does not work


def check_fabric(fabric: Fabric) -> None:
    """Refuse what Mininet cannot emulate."""
    spec = fabric.topology
    if fabric.has_local_links:
        raise InputError(
            f"node.link_rate: Mininet has no link between the GPUs of a node. {USE_SIM} "
            "Or remove the key, and they talk over the fabric."
        )
    if (delay_s := max(link.delay_s for link in fabric.links)) > MAX_DELAY_S:
        delay, limit = format_time(delay_s), format_time(MAX_DELAY_S)
        raise InputError(f"link_delay is {delay}, and Mininet's links have no more than {limit}. {USE_SIM}")
    overrides = [("a rate in link_overrides", override.rate or 0) for override in spec.link_overrides]
    for key, rate_bps in (("link_rate", spec.link_rate), ("uplink_rate", spec.uplink_rate or 0), *overrides):
        if rate_bps > MAX_RATE_BPS:
            limit = format_rate(MAX_RATE_BPS)
            raise InputError(f"{key} is {format_rate(rate_bps)}, and Mininet's limit is {limit}. {USE_SIM}")
    for kind, nodes, most in (
        ("switches", fabric.switches, MAX_SWITCHES),
        ("hosts", fabric.hosts, MAX_HOSTS),
    ):
        if len(nodes) > most:
            raise InputError(
                f"this fabric has {len(nodes):,} {kind}, and Mininet's limit is {most}. {USE_SIM}"
            )


def check_send_buffer(fabric: Fabric, granted_bytes: int) -> None:
    """A port's queue is charged to its socket, at about twice the frames' size and 1 KiB more each."""
    frames = fabric.queue_limit // fabric.frame_bytes + 2
    needed = frames * (2 * fabric.frame_bytes + 1024)
    if needed > granted_bytes:
        raise MrclabError(
            f"a queue_limit of {format_size(fabric.queue_limit)} needs larger socket buffers than this "
            f"machine allows. Lower it, use --engine sim, or run: sudo sysctl net.core.wmem_max={needed}"
        )


def lab_environment() -> dict[str, str]:
    """Without proxies, which gRPC would use even for loopback, and with the folders of `ip` and `tc`."""
    environment = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
    return environment | {
        "PATH": os.pathsep.join(
            [os.environ.get("PATH", os.defpath), "/usr/local/sbin", "/usr/sbin", "/sbin"]
        ),
        "GRPC_ENABLE_FORK_SUPPORT": "0",
        "GRPC_VERBOSITY": "ERROR",
        "OPENBLAS_NUM_THREADS": "1",  # numpy's idle threads would not survive the forks
    }


def complaint_of(command: list[str]) -> str | None:
    """Run a command as a lab would. Says what went wrong, if anything did."""
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=lab_environment(),
            start_new_session=True,  # so that its children can be ended with it
        )
    except OSError as error:
        return f"cannot be started: {error.strerror}"
    with process:
        try:
            said = process.communicate(timeout=ANSWER_TIMEOUT_S)[0]
        except subprocess.TimeoutExpired:
            return f"did not answer in {ANSWER_TIMEOUT_S:g} s"
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode == 0:
        return None
    last_lines = said.decode(errors="replace").strip().splitlines()[-1:]
    return ": ".join([ending(process.returncode), *last_lines])


def check_program(program: str, package: str) -> Check:
    """It is ok only if it runs: it is asked for its version."""
    path = shutil.which(program, path=lab_environment()["PATH"])
    if path is None:
        return Check(program, False, "not found", f"sudo apt install --no-install-recommends {package}")
    if complaint := complaint_of([path, _VERSION_OPTIONS.get(program, "--version")]):
        fix = f"Take it off PATH if it is a stray copy, or: sudo apt install --reinstall {package}"
        return Check(program, False, f"{path} {complaint}", fix, broken=True)
    return Check(program, True, path)


def require_program(program: str, package: str) -> None:
    if not (check := check_program(program, package)).ok:
        raise MrclabError(f"{program}: {check.detail}. {check.fix}")


def check_bmv2() -> Check:
    fix = "See the packages at https://github.com/p4lang/behavioral-model, or use --switch embedded."
    return check_program(BMV2, "")._replace(fix=fix)


def _has_p4runtime_shell() -> bool:
    return importlib.util.find_spec("p4runtime_sh") is not None


def check_p4runtime_shell() -> Check:
    name = "p4runtime-shell"
    if not _has_p4runtime_shell():
        return Check(name, False, "not found", _INSTALL_P4RUNTIME_SHELL)
    if complaint := complaint_of([*PYTHON_FOR_P4RUNTIME_SHELL, "-c", "import p4runtime_sh.shell"]):
        return Check(name, False, complaint, "pip install --force-reinstall p4runtime-shell", broken=True)
    return Check(name, True)


def require_p4runtime_shell() -> None:
    if not _has_p4runtime_shell():
        raise MrclabError(f"p4rt needs p4runtime-shell. {_INSTALL_P4RUNTIME_SHELL}")


def run_unshared(unshare: list[str], script: str) -> str | None:
    """Run a shell script in namespaces like a lab's. Returns its complaint, if it fails."""
    return complaint_of([*unshare, "sh", "-ec", script])


def _ways_to_unshare() -> list[list[str]]:
    """The best first. Root in a container may need a user namespace too.

    A user namespace holds one user. If that is root, tcpdump tries to become another, and gives up. So it is a
    plain user with root's capabilities, unless `unshare` is too old for that.
    """
    user, group = os.geteuid() or _SOME_USER, os.getegid() or _SOME_USER
    capable = ["--user", f"--map-user={user}", f"--map-group={group}", "--keep-caps"]
    rootless = [capable + _NAMESPACES, _AS_ROOT + _NAMESPACES]
    return [_NAMESPACES, *rootless] if os.geteuid() == 0 else rootless


def check_namespaces() -> tuple[Check, list[str]]:
    """With the command that makes them."""
    for options in _ways_to_unshare():
        unshare = ["unshare", *options]
        if (complaint := run_unshared(unshare, "ip link set lo up")) is None:
            return Check("namespaces", True, "as root" if options is _NAMESPACES else "without root"), unshare
    fix = "Run it with sudo; a container needs --privileged."
    for name, (refusing, allowing) in _USER_NAMESPACE_SWITCHES.items():
        setting = Path("/proc/sys", *name.split("."))
        if setting.exists() and setting.read_text().strip() == refusing:
            fix = f"Allow user namespaces (sudo sysctl {name}={allowing}), or run it with sudo."
    return Check("namespaces", False, f"refused ({complaint})", fix), []


def quick_checks() -> tuple[list[Check], list[str]]:
    """Those that take milliseconds, and the command that makes the namespaces."""
    if sys.platform != "linux":
        return [Check("Linux", False, f"this is {sys.platform}", "Use a Linux virtual machine or WSL2.")], []
    checks = [check_program(program, package) for program, package in PROGRAMS.items()]
    found = importlib.util.find_spec("mininet") is not None
    checks.append(Check("Mininet for Python", found, "" if found else "not found", "pip install mininet"))
    ipv6 = Path("/proc/sys/net/ipv6").exists()
    checks.append(Check("IPv6", ipv6, "" if ipv6 else "turned off", "Boot without ipv6.disable=1."))
    if not all(check.ok for check in checks if check.name in ("unshare", "ip")):
        return checks, []
    namespaces, unshare = check_namespaces()
    return [*checks, namespaces], unshare


def require_machine(switch: str) -> list[str]:
    """The command that makes the lab's namespaces, if the machine has what a lab needs."""
    checks, unshare = quick_checks()
    # One that is there but will not start gives its reason as it boots.
    if switch == "bmv2" and not shutil.which(BMV2, path=lab_environment()["PATH"]):
        checks.append(check_bmv2())
    if missing := [f"  {check.name}: {check.detail}. {check.fix}" for check in checks if not check.ok]:
        raise MrclabError("\n".join(["Mininet cannot run here (--engine sim can):", *missing]))
    return unshare
