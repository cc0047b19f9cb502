"""The transports that an experiment can name."""

from mrclab.hosts.transport import Transport
from mrclab.inputs.plugins import load_class
from mrclab.inputs.schema import below
from mrclab.spec.transport import TransportSpec

TRANSPORTS = {
    "mrc": "mrclab.hosts.mrc.transport:Mrc",
    "roce": "mrclab.hosts.roce.transport:Roce",
    "metaroce": "mrclab.hosts.metaroce.transport:MetaRoce",
}


def transport_class(spec: TransportSpec) -> type[Transport]:
    with below("name"):
        return load_class(spec.name, TRANSPORTS, Transport)
