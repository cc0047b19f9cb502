"""The management network, on which programs meet. It is IPv4, touches no P4 switch, and no fault can hit it.

Each host has a link to the lab's own namespace, which routes between them.
"""

import tempfile
from contextlib import suppress
from pathlib import Path

from mrclab.engines.mininet import linux
from mrclab.fabric import addresses
from mrclab.fabric.graph import Fabric

INTERFACE = "mgmt0"
_PREFIX_BITS = 16
_HOSTS = Path("/etc/hosts")


def address(fabric: Fabric, host: str) -> str:
    """h3 has 10.0.0.3."""
    return str(addresses.management_address(fabric.hosts[host].usid))


def build(fabric: Fabric, host_pids: dict[str, int]) -> None:
    linux.set_sysctls({"ipv4/ip_forward": 1, "ipv4/conf/all/rp_filter": 0})
    # With ARP off and one MAC address for all, nothing is ever sent unasked.
    options = f"address {addresses.PORT_MAC.hex(':')} numtxqueues 1 numrxqueues 1"
    commands = []
    for host, pid in host_pids.items():
        commands += [
            f"link add name mgmt-{host} {options} type veth peer name {INTERFACE} {options} netns {pid}",
            f"link set mgmt-{host} arp off up",
            f"route add {address(fabric, host)} dev mgmt-{host}",
        ]
    linux.run_batch("ip", commands)


def host_commands(fabric: Fabric, host: str) -> list[str]:
    """For `ip`, in the host's namespace."""
    return [
        f"address add {address(fabric, host)}/{_PREFIX_BITS} dev {INTERFACE}",
        f"link set {INTERFACE} arp off up",
    ]


def publish_names(fabric: Fabric) -> None:
    """Cover /etc/hosts, in the lab's mount namespace alone. Where that cannot be done, addresses still work."""
    names = "".join(f"{address(fabric, host)} {host}\n" for host in fabric.hosts)
    with suppress(OSError), tempfile.NamedTemporaryFile() as cover:
        cover.write(names.encode() + _HOSTS.read_bytes())
        cover.flush()
        Path(cover.name).chmod(0o644)
        linux.bind_mount(Path(cover.name), _HOSTS)
