"""`mrclab doctor`: what this machine has, what it lacks, and the fix."""

import os
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from mrclab.acceleration import build
from mrclab.engines.mininet.requirements import (
    BMV2,
    Check,
    check_bmv2,
    check_p4runtime_shell,
    check_program,
    complaint_of,
    quick_checks,
    run_unshared,
)
from mrclab.hosts.programs.c.build import INSTALL, what_is_missing

_VETH = "ip link add name a type veth peer name b"
_HTB = f"{_VETH}; tc qdisc add dev a root handle 1: htb"
_CLSACT = f"{_VETH}; tc qdisc add dev a clsact"
_FILTER = f"{_CLSACT}; tc filter add dev a egress bpf bytecode '1,6 0 0 0'"

# Each feature's kernel module, and a script that uses it.
_KERNEL_FEATURES = {
    "links": ("veth", _VETH),
    "rate shaping": ("sch_htb", _HTB),
    "egress hook": ("sch_ingress", _CLSACT),
    "BPF filters": ("cls_bpf", _FILTER),
    "redirection": ("act_mirred", f"{_FILTER} action mirred egress redirect dev b"),
}
_ROOMY_BUFFER_BYTES = 1 << 20
_GAIN = "a simulator about four times as fast"
_P4C = "p4c-bm2-ss"
# Each with its Debian package, and what it is for.
_TOOLS = {
    "ping": ("iputils-ping", "ping and pingall"),
    "iperf3": ("iperf3", "iperf"),
    "tcpdump": ("tcpdump", "watching a node's ports"),
    "xterm": ("xterm", "a terminal on a host"),
}
# What a lab uses by default whenever it is on PATH, and the option that avoids it.
_PREFERRED = {BMV2: "--switch embedded", _P4C: "--compiler builtin"}


def doctor() -> int:
    """Returns 1 if the Mininet engine cannot run."""
    needed, unshare = quick_checks()
    if unshare and all(check.ok for check in needed if check.name == "tc"):
        needed += _kernel_checks(unshare)
    if all(check.ok for check in needed):
        needed.append(_check_imports())
    _show("Needed by --engine mininet", needed, "MISSING")
    optional = {check.name: check for check in _optional_checks()}
    _show("Optional", list(optional.values()), "absent")
    for program, option in _PREFERRED.items():
        if optional[program].broken:
            print(f"{program} is on PATH, so a lab would use it and fail. Mend it, or give {option}.")
    if all(check.ok for check in needed):
        print(
            f"Both engines can run, Mininet with {'either' if optional[BMV2].ok else 'the embedded'} switch."
        )
        return 0
    print("Mininet cannot run until the above is fixed. --engine sim needs none of it.")
    return 1


def _show(title: str, checks: list[Check], lacking: str) -> None:
    print(title)
    for check in checks:
        trouble = "BROKEN" if check.broken else lacking
        print(f"  {'ok' if check.ok else trouble:8} {check.name:20} {check.detail}".rstrip())
        if not check.ok:
            print(f"  {'':8} {check.fix}")
    print()


def _kernel_checks(unshare: list[str]) -> Iterator[Check]:
    for name, (module, script) in _KERNEL_FEATURES.items():
        complaint = run_unshared(unshare, script)
        fix = f"sudo modprobe {module}, or use a kernel that has it."
        yield Check(f"kernel: {name}", complaint is None, complaint or module, fix)


def _check_imports() -> Check:
    """The lab's own processes import Mininet, gRPC and the rest, any of which may be there but not load."""
    modules = ", ".join(f"mrclab.engines.mininet.{name}" for name in ("console", "control", "host"))
    complaint = complaint_of([sys.executable, "-Pc", f"import {modules}"])
    fix = "Install mrclab again, in a new virtual environment."
    return Check(
        "Python's packages", complaint is None, complaint or sys.executable, fix, complaint is not None
    )


def _check_p4c() -> Check:
    return check_program(_P4C, "")._replace(fix="See the packages at https://github.com/p4lang/p4c.")


def _check_c_compiler() -> Check:
    return Check("cc, libibverbs-dev", what_is_missing() is None, "", INSTALL)


def _check_acceleration() -> Check:
    if problem := build.what_is_missing():
        return Check("acceleration", False, "", f"{problem[0].upper()}{problem[1:]}")
    return Check(
        "acceleration", True, f"`mrclab accelerate` would give {_GAIN}" if build.unbuilt() else "built", ""
    )


def _check_perftest() -> Check:
    path = shutil.which("ib_write_bw")  # its --version fails, even where it works
    return Check(
        "perftest", path is not None, path or "", "sudo apt install --no-install-recommends perftest"
    )


def _optional_checks() -> Iterator[Check]:
    with ThreadPoolExecutor() as pool:  # so that programs which hang are waited for together
        programs = {"--switch bmv2": pool.submit(check_bmv2), "--compiler p4c": pool.submit(_check_p4c)}
        programs["p4rt"] = pool.submit(check_p4runtime_shell)
        programs["the verbs device mrc0"] = pool.submit(_check_c_compiler)
        programs[_GAIN] = pool.submit(_check_acceleration)
        programs["ib_write_bw"] = pool.submit(_check_perftest)
        for program, (package, purpose) in _TOOLS.items():
            programs[purpose] = pool.submit(check_program, program, package)
    for purpose, asked in programs.items():
        check = asked.result()
        yield check if check.ok or check.broken else check._replace(detail=f"for {purpose}")
    if sys.platform == "linux":
        yield from _socket_checks()


def _socket_checks() -> Iterator[Check]:
    from mrclab.engines.mininet import linux

    size = linux.send_buffer_bytes()
    fix = f"For queues of over 40 packets: sudo sysctl net.core.wmem_max={linux.SOCKET_BUFFER_BYTES}"
    yield Check("large socket buffers", size >= _ROOMY_BUFFER_BYTES, f"{size // 1024} KiB", fix)

    complaint = ""
    try:
        os.close(linux.borrow_descriptor(os.getpid(), 1))
    except OSError as error:
        complaint = f"{error}; BMv2's own drops go unseen, and queues of over 20 packets stall it"
    yield Check("pidfd_getfd", not complaint, complaint, "Use Linux 5.6 or later, or --switch embedded.")
