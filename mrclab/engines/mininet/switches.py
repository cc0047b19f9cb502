"""The two kinds of switch, as processes that hold interfaces and serve P4Runtime."""

import json
import os
import selectors
import socket
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from math import ceil
from typing import Any, NamedTuple

from mrclab.engines.mininet import linux, logs
from mrclab.engines.mininet.channel import ending, log_tail
from mrclab.engines.mininet.requirements import BMV2
from mrclab.errors import InputError, MrclabError
from mrclab.fabric.graph import Fabric
from mrclab.fabric.program import Count

GRPC_PORT = 9559  # the lab has a loopback of its own, so two labs cannot clash
THRIFT_PORT = 19090
START_TIMEOUT_S = 90
RECEIVE_DROPS = "the switches' receive buffers"
EMBEDDED = "the embedded switch"
FRAMES_PER_S_PER_PROCESS = 5000  # from the hosts. More may keep one process from ever resting


class Device(NamedTuple):
    name: str
    device_id: int
    ports: dict[int, str]  # the interface of each
    shaping: dict[int, dict[str, object]] | None = None  # of each, as the embedded switch is told it
    cpu_port: int | None = None


OnLog = Callable[[logs.Logged], None]


class SwitchProcess:
    """A child whose last output is kept, to say why it died."""

    def __init__(
        self,
        title: str,
        command: list[str],
        talks: bool = False,
        shared: Sequence[int] = (),
        read_log: logs.LogReader | None = None,
        on_log: OnLog | None = None,
    ) -> None:
        """One that `talks` takes requests on its standard input and answers on its standard output."""
        self.title = title
        self.output, log = os.pipe()
        os.set_blocking(self.output, False)
        self._log = self._unfinished = b""
        self._read_log, self._on_log = read_log, on_log
        stdin, stdout = (subprocess.PIPE, subprocess.PIPE) if talks else (subprocess.DEVNULL, log)
        self.popen = subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=log, pass_fds=shared)
        os.close(log)

    def check(self) -> None:
        """Raise if it has ended."""
        with suppress(BlockingIOError):
            while chunk := os.read(self.output, 65536):
                self._sort(chunk)
                if self.popen.poll() is None:  # one that never stops logging must not keep us here
                    break
            else:
                last_words = log_tail(self._log + self._unfinished)
                raise MrclabError(f"{self.title} {ending(self.popen.wait())}.{last_words}")
        if b" has stopped: " in self._log:  # the embedded switch outlives a failed P4 assertion
            raise MrclabError(f"{self.title} lost one of its switches.{log_tail(self._log)}")

    def _sort(self, output: bytes) -> None:
        *lines, self._unfinished = (self._unfinished + output).split(b"\n")
        for line in lines:
            if self._read_log and self._on_log and (logged := self._read_log(line)):
                self._on_log(logged)
            else:
                self._log = (self._log + line + b"\n")[-4096:]

    def ask(self, request: str | None) -> bytes:
        """Its next line."""
        assert self.popen.stdin and self.popen.stdout
        if request is not None:
            with suppress(BrokenPipeError):
                os.write(self.popen.stdin.fileno(), f"{request}\n".encode())
        with selectors.DefaultSelector() as selector:
            selector.register(self.popen.stdout, selectors.EVENT_READ)
            selector.register(self.output, selectors.EVENT_READ)
            while ready := selector.select(START_TIMEOUT_S):
                self.check()
                if any(key.fd != self.output for key, _ in ready) and (line := self.popen.stdout.readline()):
                    return bytes(line)
        raise self.stuck()

    def stuck(self) -> MrclabError:
        return MrclabError(f"{self.title} did not answer in {START_TIMEOUT_S} s.{log_tail(self._log)}")


class Switches(ABC):
    """Making one starts its processes, without waiting for them."""

    processes: list[SwitchProcess]

    @abstractmethod
    def await_server(self, device: Device) -> str:
        """The address of that switch's P4Runtime server, once it is there."""

    @abstractmethod
    def drops(self) -> Counter[str]:
        """The frames that were lost outside the P4 program, by place."""

    def set_rate(self, switch: str, port: int, rate_bps: float) -> None:  # noqa: B027
        """A port's shaper has changed."""

    def held_bytes(self) -> dict[tuple[str, int], int]:
        """What waits for a port inside its switch, and not in its shaper."""
        return {}

    def counted(self, switch: str) -> dict[str, dict[int, Count]] | None:
        """The counters' cells that are not zero, if there is a quicker way than P4Runtime, which sends them all."""
        return None

    @abstractmethod
    def register_cells(self, switch: str, name: str) -> dict[int, int]:
        """Those that are not zero."""

    def wind_down(self) -> None:  # noqa: B027
        """Do whatever makes the end of the lab quicker."""

    @abstractmethod
    def stop(self, device: Device) -> SwitchProcess | None:
        """Returns the process that this ended, if any."""

    @abstractmethod
    def restart(self, device: Device) -> SwitchProcess | None:
        """Returns the process that this started, if any."""

    def check(self) -> None:
        for process in self.processes:
            process.check()


class Embedded(Switches):
    """One process for all, or one for each of the `shares`, which give the switches' names by its title."""

    def __init__(
        self,
        devices: Sequence[Device],
        on_log: OnLog | None = None,
        shares: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        self.processes = []
        self._daemons: dict[str, SwitchProcess] = {}  # by switch
        self._addresses: dict[str, str] = {}
        for number, (title, names) in enumerate((shares or {EMBEDDED: {d.name for d in devices}}).items()):
            address = f"127.0.0.1:{GRPC_PORT + number}"
            daemon = _start_daemon(title, address, [d for d in devices if d.name in names], on_log)
            self.processes.append(daemon)
            self._daemons |= dict.fromkeys(names, daemon)
            self._addresses |= dict.fromkeys(names, address)
        self._starting = set(self.processes)

    def await_server(self, device: Device) -> str:
        while (daemon := self._daemons[device.name]) in self._starting:
            if daemon.ask(None).strip() == b"ready":
                self._starting.remove(daemon)
        return self._addresses[device.name]

    def wind_down(self) -> None:
        """Each closes its sockets all at once. Killed, it would wait some 10 ms for each in turn."""
        for daemon in self.processes:
            assert daemon.popen.stdin
            daemon.popen.stdin.close()
        for daemon in self.processes:
            os.set_blocking(daemon.output, True)
            while os.read(daemon.output, 65536):  # or its last log lines might fill the pipe
                pass
            daemon.popen.wait()

    def drops(self) -> Counter[str]:
        drops = Counter[str]()
        for stats in self._ask_all("stats"):
            drops.update({RECEIVE_DROPS: stats["receive_drops"], "the switches' sends": stats["send_drops"]})
        return drops

    def set_rate(self, switch: str, port: int, rate_bps: float) -> None:
        self._ask(switch, "rate", port=port, rate_bps=round(rate_bps))

    def held_bytes(self) -> dict[tuple[str, int], int]:
        return {
            (switch, int(port)): size
            for held in self._ask_all("held")
            for switch, ports in held.items()
            for port, size in ports.items()
        }

    def counted(self, switch: str) -> dict[str, dict[int, Count]]:
        counters = self._arrays(switch, "counters")
        return {name: {index: Count(*count) for index, count in cells} for name, cells in counters.items()}

    def register_cells(self, switch: str, name: str) -> dict[int, int]:
        return dict(self._arrays(switch, "registers")[name])

    def _arrays(self, switch: str, kind: str) -> Any:
        answer = self._ask(switch, kind)
        if "error" in answer:
            raise MrclabError(answer["error"])
        return answer[kind]

    def stop(self, device: Device) -> None:
        self._ask(device.name, "stop")

    def restart(self, device: Device) -> None:
        self._ask(device.name, "start")

    def _ask(self, switch: str, operation: str, **details: int) -> Any:
        return json.loads(
            self._daemons[switch].ask(json.dumps({"op": operation, "switch": switch, **details}))
        )

    def _ask_all(self, operation: str) -> list[Any]:
        return [json.loads(daemon.ask(json.dumps({"op": operation}))) for daemon in self.processes]


def _start_daemon(title: str, address: str, devices: list[Device], on_log: OnLog | None) -> SwitchProcess:
    with tempfile.TemporaryFile("w") as config:
        json.dump({"grpc": address, "switches": [device._asdict() for device in devices]}, config)
        config.flush()
        command = [sys.executable, "-Pm", "mrclab.switch.daemon", f"/proc/self/fd/{config.fileno()}"]
        return SwitchProcess(
            title, command, talks=True, shared=[config.fileno()], read_log=logs.of_embedded, on_log=on_log
        )


def share_out(fabric: Fabric, cores: int) -> dict[str, set[str]]:
    """The embedded switch's processes: one, unless the hosts can send more than one should carry.

    No link joins two planes, so with whole planes to each, they never have to wake one another.
    """
    rate_bps = sum(wire.rate_bps for host in fabric.hosts for wire in fabric.wires[host].values())
    planes = list(fabric.planes)
    count = min(cores, len(planes), ceil(rate_bps / 8 / fabric.frame_bytes / FRAMES_PER_S_PER_PROCESS))
    shares = {}
    for number in range(count):
        own = planes[number * len(planes) // count : (number + 1) * len(planes) // count]
        which = f"plane {own[0]}" if len(own) == 1 else f"planes {own[0]} to {own[-1]}"
        title = f"{EMBEDDED} of {which}" if count > 1 else EMBEDDED
        shares[title] = {name for name, switch in fabric.switches.items() if switch.plane in own}
    return shares


class Bmv2(Switches):
    """One process each."""

    def __init__(
        self, devices: Sequence[Device], log_formats: Collection[str] = (), on_log: OnLog | None = None
    ) -> None:
        self._log_formats, self._on_log = log_formats, on_log
        self._usage = subprocess.run([BMV2, "--help"], capture_output=True, text=True).stdout
        self._by_name: dict[str, SwitchProcess] = {}
        self.processes = []
        self._receive_drops = 0
        for device in devices:
            self.restart(device)

    def stop(self, device: Device) -> SwitchProcess:
        process = self._by_name.pop(device.name)
        self._count_drops(process)
        self.processes.remove(process)
        process.popen.kill()
        process.popen.wait()  # or its successor would find the port taken
        return process

    def restart(self, device: Device) -> SwitchProcess:
        read_log = logs.of_bmv2(device.name, self._log_formats) if self._log_formats else None
        process = self._by_name[device.name] = SwitchProcess(
            f"BMv2 of {device.name}", self._command(device), read_log=read_log, on_log=self._on_log
        )
        self.processes.append(process)
        return process

    def _command(self, device: Device) -> list[str]:
        level = "info" if self._log_formats else "warn"  # log_msg is at that level, however BMv2 was built
        command = [BMV2, "--no-p4", "--device-id", str(device.device_id), "--log-console", "-L", level]
        for port, name in device.ports.items():
            command += ["-i", f"{port}@{name}"]
        # Which of these it has depends on how it was built. Their defaults clash, or leave a file.
        if "--thrift-port" in self._usage:
            command += ["--thrift-port", str(THRIFT_PORT + device.device_id)]
        if "--notifications-addr" in self._usage:
            command += ["--notifications-addr", "inproc://notifications"]
        address = f"127.0.0.1:{GRPC_PORT + device.device_id}"
        cpu_port = ["--cpu-port", str(device.cpu_port)] if device.cpu_port else []
        return [*command, "--", "--grpc-server-addr", address, "--priority-queues", "8", *cpu_port]

    def await_server(self, device: Device) -> str:
        process = self._by_name[device.name]
        port = GRPC_PORT + device.device_id
        deadline_s = time.monotonic() + START_TIMEOUT_S
        # By plain TCP: after one refusal, gRPC would wait a second before it tried again.
        while not _listens(port):
            process.check()
            if time.monotonic() > deadline_s:
                raise process.stuck()
            time.sleep(0.01)
        # Frames that wait in a link's queue are charged to the sender's socket. If that fills, the one
        # thread that sends for every port blocks.
        for sock in linux.packet_sockets_of(process.popen.pid):
            linux.grow_buffers(sock)
        return f"127.0.0.1:{port}"

    def drops(self) -> Counter[str]:
        for process in self.processes:
            self._count_drops(process)
        return Counter({RECEIVE_DROPS: self._receive_drops})

    def register_cells(self, switch: str, name: str) -> dict[int, int]:
        raise InputError(
            "BMv2's P4Runtime server cannot read registers. Use --switch embedded or --engine sim, "
            "or have the program show the value with log_msg."
        )

    def _count_drops(self, process: SwitchProcess) -> None:
        self._receive_drops += sum(map(linux.take_drops, linux.packet_sockets_of(process.popen.pid)))


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
