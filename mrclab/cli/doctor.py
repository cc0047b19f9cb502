"""`mrclab doctor`: what this machine has, what it lacks, and the fix."""

import os
import sys
from collections.abc import Iterator

from mrclab.engines.mininet.requirements import (
    Check,
    check_bmv2,
    check_program,
    quick_checks,
    run_unshared,
)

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


def doctor() -> int:
    """Returns 1 if the Mininet engine cannot run."""
    needed, unshare = quick_checks()
    if unshare and all(check.ok for check in needed if check.name == "tc"):
        needed += _kernel_checks(unshare)
    _show("Needed by --engine mininet", needed, "MISSING")
    _show("Optional", list(_optional_checks()), "absent")
    if all(check.ok for check in needed):
        print(f"Both engines can run, Mininet with {'either' if check_bmv2().ok else 'the embedded'} switch.")
        return 0
    print("Mininet cannot run until the above is fixed. --engine sim needs none of it.")
    return 1


def _show(title: str, checks: list[Check], lacking: str) -> None:
    print(title)
    for check in checks:
        print(f"  {'ok' if check.ok else lacking:8} {check.name:20} {check.detail}".rstrip())
        if not check.ok:
            print(f"  {'':8} {check.fix}")
    print()


def _kernel_checks(unshare: list[str]) -> Iterator[Check]:
    for name, (module, script) in _KERNEL_FEATURES.items():
        complaint = run_unshared(unshare, script)
        fix = f"sudo modprobe {module}, or use a kernel that has it."
        yield Check(f"kernel: {name}", complaint is None, complaint or module, fix)


def _optional_checks() -> Iterator[Check]:
    p4c = check_program("p4c-bm2-ss", "")._replace(fix="See the packages at https://github.com/p4lang/p4c.")
    programs = {
        "--switch bmv2": check_bmv2(),
        "--compiler p4c": p4c,
        "ping and pingall": check_program("ping", "iputils-ping"),
        "iperf": check_program("iperf3", "iperf3"),
        "a terminal on a host": check_program("xterm", "xterm"),
    }
    for purpose, check in programs.items():
        yield check if check.ok else check._replace(detail=f"for {purpose}")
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
    except (OSError, AttributeError) as error:
        complaint = f"{error}; BMv2's own drops go unseen, and queues of over 20 packets stall it"
    yield Check("pidfd_getfd", not complaint, complaint, "Use Linux 5.6 or later, or --switch embedded.")
