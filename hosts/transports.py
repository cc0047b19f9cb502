"""The transports that an experiment can name."""

from mrclab.hosts.mrc.transport import Mrc
from mrclab.hosts.transport import Transport
from mrclab.model.plugins import load_class
from mrclab.model.schema import below
from mrclab.model.transport import TransportSpec

TRANSPORTS: dict[str, type[Transport]] = {"mrc": Mrc}


def transport_class(spec: TransportSpec) -> type[Transport]:
    with below("name"):
        return load_class(spec.name, TRANSPORTS, Transport)
