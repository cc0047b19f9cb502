"""The fabric as Mininet's own objects. Mininet makes the hosts; `wiring` makes the links, in batches."""

import codecs
import os
import select
import shlex
import subprocess
import sys
import time
from types import ModuleType
from typing import Any

from mrclab.engines.mininet import wiring
from mrclab.engines.mininet.endpoint_file import EndpointFiles
from mrclab.engines.mininet.launcher import host_environment
from mrclab.engines.mininet.requirements import require_program
from mrclab.errors import InputError, MrclabError
from mrclab.fabric import addresses
from mrclab.fabric.graph import Fabric

# Mininet imports distutils, which Python 3.12 removed, only to compare versions of Open vSwitch.
sys.modules["distutils.version"] = ModuleType("distutils.version")
vars(sys.modules["distutils.version"])["StrictVersion"] = str

from mininet.link import Intf, Link  # noqa: E402
from mininet.log import output  # noqa: E402
from mininet.net import Mininet  # noqa: E402
from mininet.node import Host, Node, Switch  # noqa: E402

IPERF_PORT = 5001
PING_TIMEOUT_S = 2
SETTLE_ATTEMPTS = 5
PROMPT = "\x7f"  # of a node's shell, as Mininet expects it
# A program may print that byte too, so the shell really prints a character that is set aside for private use.
_REAL_PROMPT = "\U0010fffd"
_UNDERSTOOD = str.maketrans({_REAL_PROMPT: PROMPT, PROMPT: "\N{REPLACEMENT CHARACTER}"})


class Port(Intf):  # type: ignore[misc]
    def config(self, **_: Any) -> dict[str, str]:
        self.mac = addresses.PORT_MAC.hex(":")
        self.ip: str | None = self.node.params.get("address")
        return {}

    def updateIP(self) -> str | None:
        """Mininet's own knows only IPv4."""
        return self.ip


class Cable(Link):  # type: ignore[misc]
    @classmethod
    def makeIntfPair(cls, *_: Any, **__: Any) -> None:
        """`wiring` has made it."""


class LabNode(Node):  # type: ignore[misc]
    commands_sent = 0
    _has_real_prompt = False

    def read(self, size: int = 1024) -> str:
        text: str = super().read(size)
        return text.translate(_UNDERSTOOD) if self._has_real_prompt else text

    def sendCmd(self, *args: Any, **kwargs: Any) -> None:
        self.commands_sent += 1
        super().sendCmd(*args, **kwargs)

    def settle(self) -> None:
        """Get back to one prompt, from wherever in an exchange with the shell an interrupt fell."""
        for attempt in range(SETTLE_ATTEMPTS):
            self.sendInt()
            time.sleep(0.05)  # the shell discards what it reads while it handles the signal
            token = f"settled-{self.commands_sent}-{attempt}"
            self.write(f"echo {token}\n")
            said, deadline_s = "", time.monotonic() + 1
            while time.monotonic() < deadline_s:
                if self.pollOut.poll(100):
                    said = said[-100:] + self.read()
                if PROMPT in said.partition(token)[2]:
                    self.waiting = False
                    return
        self.waiting = False

    def environment(self) -> dict[str, str]:
        return {}

    def startShell(self, mnopts: str | None = None) -> None:
        super().startShell(mnopts)
        self.pollOut.modify(self.stdout, select.POLLIN)  # Mininet's also answers when it is writable
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._has_real_prompt = True
        python = shlex.quote(sys.executable)
        settings = [
            f"PS1={_REAL_PROMPT}",
            "set +o histexpand",
            # Mininet would wait for ever on a shell that has left.
            "set -o ignoreeof; exit() { echo 'This shell stays until the lab closes.'; }",
            # PATH finds the lab's Python only where it goes by these names, as in a virtual environment.
            *(f'{name}() {{ {python} "$@"; }}' for name in ("python", "python3")),
            *(f"export {key}={shlex.quote(value)}" for key, value in self.environment().items()),
        ]
        self.cmd("; ".join(settings))


class LabHost(LabNode, Host):  # type: ignore[misc]
    _has_exported = False

    def export_once(self, environment: dict[str, str]) -> None:
        """What was too slow to work out at boot. The user may change it afterwards."""
        if not self._has_exported:
            for key, value in environment.items():
                self.cmd(f"export {key}={shlex.quote(value)}")
            self._has_exported = True

    def environment(self) -> dict[str, str]:
        return {**host_environment(self.name), **self.params["variables"]}


class LabSwitch(LabNode, Switch):  # type: ignore[misc]
    """Its process is `control`'s business. Few switches are ever given a command, so the shell waits."""

    def __init__(self, name: str, **params: Any) -> None:
        self._wants_shell = False
        Node.__init__(self, name, **params)
        self.controlIntf = None
        self.pid = os.getpid()

    def startShell(self, mnopts: str | None = None) -> None:
        if self._wants_shell:
            super().startShell(mnopts)

    def need_shell(self) -> None:
        if not self._wants_shell:
            self._wants_shell = True
            self.startShell()

    def cmd(self, *args: Any, **kwargs: Any) -> Any:
        self.need_shell()
        return super().cmd(*args, **kwargs)

    def sendCmd(self, *args: Any, **kwargs: Any) -> None:
        self.need_shell()
        super().sendCmd(*args, **kwargs)


class Network(Mininet):  # type: ignore[misc]
    def __init__(self, fabric: Fabric, endpoint_files: EndpointFiles) -> None:
        Mininet.inited = True  # or it would raise the whole machine's limits
        super().__init__(host=LabHost, switch=LabSwitch, controller=None, link=Cable, intf=Port, build=False)
        for host in fabric.hosts.values():
            variables = endpoint_files.environment(host.name)
            self.addHost(host.name, ip=None, address=str(host.address), variables=variables)
        for name in fabric.switches:
            self.addSwitch(name)
        wiring.build(fabric, self.host_pids())
        for link in fabric.links:
            self.addLink(link.node, link.peer, link.port, link.peer_port)
        self.built = True

    def host_pids(self) -> dict[str, int]:
        return {host.name: host.pid for host in self.hosts}

    def configLinkStatus(self, src: str, dst: str, status: str) -> None:
        raise InputError(f"that would freeze BMv2. At the prompt, use: link {src} {dst} {status}")

    def ping(self, hosts: Any = None, timeout: Any = None) -> Any:
        require_program("ping", "iputils-ping")
        return super().ping(hosts, timeout or PING_TIMEOUT_S)

    def pingFull(self, hosts: Any = None, timeout: Any = None) -> Any:
        require_program("ping", "iputils-ping")
        return super().pingFull(hosts, timeout or PING_TIMEOUT_S)

    def iperf(self, hosts: Any = None, l4Type: str = "TCP", udpBw: str = "10M", seconds: float = 3) -> None:
        """With iperf3, between the first host and the last unless others are given."""
        client, server = hosts or (self.hosts[0], self.hosts[-1])
        if client not in self.hosts or server not in self.hosts or client is server:
            raise InputError("iperf runs between two different hosts.")
        require_program("iperf3", "iperf3")
        output(f"*** Iperf: testing {l4Type} bandwidth between {client} and {server}\n")
        iperf3 = ["iperf3", "--port", str(IPERF_PORT), "--forceflush"]
        test = ["--client", server.IP(), "--time", str(seconds), "--connect-timeout", "3000"]
        if l4Type == "UDP":
            test += ["--udp", "--bitrate", udpBw]
        processes = [server.popen([*iperf3, "--server", "--one-off"], stderr=subprocess.STDOUT)]
        try:
            said = b""
            while b"listening" not in said:
                if not (line := processes[0].stdout.readline()):
                    raise MrclabError(f"iperf3 did not start on {server}: {said.decode().strip()}")
                said += line
            processes.append(client.popen([*iperf3, *test], stdout=None, stderr=None))
            processes[1].wait()
        finally:
            for process in processes:
                process.kill()
                process.communicate()
