"""Process 1 of the lab's namespaces. It forks the others and watches them; when it ends, all end."""

import gc
import importlib
import os
import resource
import selectors
import signal
import sys
from contextlib import suppress

from mrclab.engines.mininet import linux, management
from mrclab.engines.mininet.channel import (
    CONTROL,
    INIT,
    LAUNCHER,
    NETWORK,
    WIRES,
    Boot,
    Channel,
    ending,
    explain,
)
from mrclab.engines.mininet.load import LoadMeter, Saturation

_REPORTED = 70  # the exit status of a process that has itself said why it died
_TITLES = {
    NETWORK: "Mininet",
    CONTROL: "the controller",
    WIRES: "the process that watches the wires",
    LAUNCHER: "the process that starts programs",
}


class Init:
    def __init__(self, channel: Channel, boot: Boot) -> None:
        self._channel = channel
        self._boot = boot
        self._unforked = {name: number for name, number in boot.channels.items() if name != INIT}
        self._pids: dict[str, int] = {}
        self._meter = LoadMeter()

    def fork(self, name: str, module: str) -> None:
        """Run the `serve` of that module in a child. It is imported there, so imports overlap."""
        descriptor = self._unforked.pop(name)
        if pid := os.fork():
            self._pids[name] = pid
            os.close(descriptor)
            return
        status = 1
        try:
            self._channel.close()
            for other in self._unforked.values():
                os.close(other)
            os.setpgid(0, 0)
            channel = Channel(descriptor)
            try:
                importlib.import_module(f"mrclab.engines.mininet.{module}").serve(channel, self._boot, name)
            except BaseException as error:
                channel.report_death(f"{_title(name)} stopped: {explain(error)}")
                status = _REPORTED
        finally:
            os._exit(status)

    def tick(self) -> None:
        """Orphans are ours to reap too."""
        with suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                status = os.waitstatus_to_exitcode(child[1])
                for name, pid in self._pids.items():
                    if pid == child[0] and status != _REPORTED:
                        self._channel.report_death(f"{_title(name)} {ending(status)}.")
        self._meter.sample()

    # Requests

    def measure(self, switch_pids: dict[str, int]) -> None:
        agents = {_title(host): self._pids[host] for host in self._boot.setup.fabric.agent_hosts}
        self._meter.watch(agents | switch_pids)

    def saturation(self) -> Saturation:
        return self._meter.saturation()

    def interrupt(self) -> None:
        os.killpg(self._pids[NETWORK], signal.SIGINT)


def _title(name: str) -> str:
    return _TITLES.get(name, f"the agent of {name}")


def main() -> None:
    channel = Channel(int(sys.argv[1]))
    boot: Boot = channel.receive()
    fabric = boot.setup.fabric
    linux.mount_sysfs()
    management.publish_names(fabric)
    # No more files than needed: mnexec closes every possible one, one at a time.
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    needed = 1024 + 4 * len(fabric.links) + 8 * len(fabric.wires)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(needed, hard), hard))
    gc.freeze()  # or each child's collector would touch, and so copy, every page that it shares

    init = Init(channel, boot)
    init.fork(NETWORK, "console")
    init.fork(CONTROL, "control")
    importlib.import_module("mrclab.engines.mininet.host")
    init.fork(WIRES, "wires")
    init.fork(LAUNCHER, "launcher")
    for host in fabric.agent_hosts:
        init.fork(host, "host")

    if boot.supervisor is not None:
        channel.selector.register(boot.supervisor, selectors.EVENT_READ, lambda: os._exit(0))
    channel.serve(init, init.tick, tick_s=max(0.1, len(fabric.wires) / 1000))


if __name__ == "__main__":
    main()
