"""The system calls that Python's standard library does not wrap."""

import array
import ctypes
import fcntl
import os
import socket
import struct
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mrclab.errors import MrclabError

ETH_P_ALL = 0x0003
ETH_P_IPV6 = 0x86DD
MAX_FRAME_BYTES = 16384
SOCKET_BUFFER_BYTES = 8 << 20

_CLONE_NEWNET = 0x40000000
_MS_RDONLY, _MS_BIND = 1, 4096
_SYS_PIDFD_OPEN, _SYS_PIDFD_GETFD = 434, 438  # on every architecture
_SO_SNDBUFFORCE, _SO_RCVBUFFORCE, _SO_TIMESTAMPNS = 32, 33, 35
_SOL_PACKET, _PACKET_STATISTICS = 263, 6
_SIOCETHTOOL = 0x8946
# Scatter-gather stays on: without it the kernel copies each frame of over a page once more.
_ETHTOOL_SET_OFFLOADS = (0x15, 0x17, 0x1F, 0x24, 0x2C)  # both checksums, TSO, GSO, GRO
_TIMESPEC = struct.Struct("ll")

_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def mount_sysfs() -> None:
    """/sys shows the interfaces of the namespace that mounted it, and BMv2 looks for its ports there."""
    if _libc.mount(b"sysfs", b"/sys", b"sysfs", ctypes.c_ulong(0), None) < 0:
        _checked(_libc.mount(b"sysfs", b"/sys", b"sysfs", ctypes.c_ulong(_MS_RDONLY), None))


def bind_mount(source: Path, target: Path) -> None:
    _checked(_libc.mount(bytes(source), bytes(target), None, ctypes.c_ulong(_MS_BIND), None))


def open_network(pid: int) -> int:
    """A handle on the network namespace of a process, which outlives the process."""
    return os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)


def join_network(network: int) -> None:
    _checked(_libc.setns(network, _CLONE_NEWNET))


@contextmanager
def inside(network: int) -> Iterator[None]:
    """Sockets and processes made in this block stay in that namespace."""
    home = open_network(os.getpid())
    try:
        join_network(network)
        yield
    finally:
        join_network(home)
        os.close(home)


def run_batch(program: str, commands: Iterable[str], *options: str) -> str:
    """Run `ip` or `tc` once for many commands: starting it costs far more than any of them."""
    script = "".join(f"{command}\n" for command in commands)
    done = subprocess.run([program, *options, "-batch", "-"], input=script, capture_output=True, text=True)
    if done.returncode:
        raise MrclabError(f"{program} failed: {done.stderr.strip()}\n`mrclab doctor` checks the kernel.")
    return done.stdout


def set_sysctls(settings: dict[str, int]) -> None:
    """Only under net/, where each namespace has its own."""
    for name, value in settings.items():
        Path("/proc/sys/net", name).write_text(str(value))


def turn_offloads_off(interfaces: Iterable[str]) -> None:
    """A switch reads frames as they are handed over: with offloads, oversized and without checksums."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as control:
        for name in interfaces:
            for command in _ETHTOOL_SET_OFFLOADS:
                setting = array.array("I", [command, 0])
                request = struct.pack("16sP", name.encode(), setting.buffer_info()[0])
                fcntl.ioctl(control, _SIOCETHTOOL, request.ljust(40, b"\0"))


def grow_buffers(sock: socket.socket) -> None:
    """Root may ask for any size. Others get what net.core.rmem_max and wmem_max allow."""
    for forced, plain in ((_SO_SNDBUFFORCE, socket.SO_SNDBUF), (_SO_RCVBUFFORCE, socket.SO_RCVBUF)):
        try:
            sock.setsockopt(socket.SOL_SOCKET, forced, SOCKET_BUFFER_BYTES)
        except PermissionError:
            sock.setsockopt(socket.SOL_SOCKET, plain, SOCKET_BUFFER_BYTES)


def send_buffer_bytes() -> int:
    """What `grow_buffers` gets here."""
    with socket.socket(socket.AF_UNIX) as sock:
        grow_buffers(sock)
        return sock.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF)


def packet_socket(interface: str, protocol: int = ETH_P_ALL) -> socket.socket:
    # Protocol 0 receives nothing until bind names the interface.
    sock = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    sock.setblocking(False)
    grow_buffers(sock)
    sock.bind((interface, protocol))
    return sock


def take_drops(sock: socket.socket) -> int:
    """The frames for which a packet socket had no room, since the last call."""
    return int(struct.unpack("II", sock.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8))[1])


def stamp_arrivals(sock: socket.socket) -> None:
    sock.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)


def stamped_frames(sock: socket.socket, size: int) -> Iterator[tuple[float, bytes, tuple[str, int]]]:
    """What waits: when the kernel saw it by time.monotonic, the frame, and its interface and direction."""
    offset_ns = time.time_ns() - time.monotonic_ns()
    for _ in range(4096):  # so that one busy socket cannot starve the rest
        try:
            frame, notes, _, address = sock.recvmsg(size, socket.CMSG_SPACE(_TIMESPEC.size))
        except BlockingIOError:
            return
        seconds, nanoseconds = _TIMESPEC.unpack(notes[0][2])
        yield (seconds * 10**9 + nanoseconds - offset_ns) / 1e9, frame, (address[0], address[2])


def open_process(pid: int) -> int:
    """A handle that is readable once the process has ended. Some builds of Python lack os.pidfd_open."""
    return _checked(_libc.syscall(_SYS_PIDFD_OPEN, pid, 0))


def borrow_descriptor(pid: int, number: int) -> int:
    """A copy of another process's file descriptor. Needs Linux 5.6."""
    process = open_process(pid)
    try:
        return _checked(_libc.syscall(_SYS_PIDFD_GETFD, process, number, 0))
    finally:
        os.close(process)


def packet_sockets_of(pid: int) -> Iterator[socket.socket]:
    """Each is closed when the next is asked for. None, if the kernel will not lend them."""
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            if link.is_socket():
                with socket.socket(fileno=borrow_descriptor(pid, int(link.name))) as sock:
                    if sock.family == socket.AF_PACKET:
                        yield sock
