"""The process that starts users' programs on their hosts, and sees them end."""

import os
import re
import time
from collections.abc import Sequence
from functools import partial
from itertools import count

from mrclab.engines.mininet import linux, management
from mrclab.engines.mininet.channel import Boot, Channel
from mrclab.engines.mininet.endpoint_file import EndpointFiles
from mrclab.engines.mininet.preload import preload
from mrclab.engines.parts import Launch
from mrclab.engines.processes import NOT_STARTED, Process, put_server_first
from mrclab.hosts.programs.protocol import SOCKET_NAME
from mrclab.results.events import ProgramExited

LOOK_EVERY_S = 0.05
FIRST_MASTER_PORT = 29500
_PERFTEST = re.compile(r"\bib_[a-z]+_(bw|lat)\b")


def host_environment(host: str) -> dict[str, str]:
    """For any command on a host, launched or typed."""
    return {
        "MRCLAB_AGENT": f"@{SOCKET_NAME}",
        "MRCLAB_HOST": host,
        "GLOO_SOCKET_IFNAME": management.INTERFACE,
    }


class Launcher:
    def __init__(self, channel: Channel, boot: Boot) -> None:
        self._channel, self._boot = channel, boot
        self._processes: list[Process] = []
        self._endpoint_files = EndpointFiles(boot.setup)
        self._ports = count(FIRST_MASTER_PORT)

    def start(self, host_pids: dict[str, int]) -> None:
        self._networks = {host: linux.open_network(pid) for host, pid in host_pids.items()}

    def launch(self, launches: Sequence[Launch], server_first: bool) -> None:
        master = management.address(self._boot.setup.fabric, launches[0].host)
        shared = {
            "MASTER_ADDR": master,
            "MASTER_PORT": str(next(self._ports)),
            "MRCLAB_PROGRAM": launches[0].program,
            **preload().environment,
        }
        processes = [
            Process(
                each,
                shared | host_environment(each.host) | self._endpoint_files.environment(each.host),
                partial(linux.inside, self._networks[each.host]),
            )
            for each in launches
        ]
        if server_first:
            put_server_first(processes)
        self._processes += processes
        self.look()

    def kill(self, program: str) -> None:
        for process in self._processes:
            if process.launch.program == program:
                process.kill()
        self.look()

    def look(self) -> None:
        for process in list(self._processes):
            process.poll()
            if process.status is not None:
                self._processes.remove(process)
                now, launch = time.monotonic() - self._boot.epoch_s, process.launch
                advice = _advice(launch.command, process.status)
                self._channel.send_events(
                    [ProgramExited(now, launch.host, launch.program, process.status, advice=advice)]
                )


def _advice(command: str, status: int) -> str | None:
    if status == NOT_STARTED and _PERFTEST.search(command):
        return "It needs perftest: sudo apt install --no-install-recommends perftest"
    if status and (trouble := preload().trouble):
        return f"If it uses libibverbs, that is because {trouble}"
    return None


def serve(channel: Channel, boot: Boot, name: str) -> None:
    os.nice(5)  # programs get what the fabric leaves of the CPU
    launcher = Launcher(channel, boot)
    channel.serve(launcher, launcher.look, LOOK_EVERY_S)
