"""The bytes on the wire: OCP MRC 1.0 over SRv6.

    Ethernet | outer IPv6 (the path) | inner IPv6 | UDP | BTH | MRC headers | payload, pad | iCRC

Every shift and mask is in this package. `layers.py` describes the same headers to scapy.
"""

from mrclab.hosts.wire.codes import *  # noqa: F403
from mrclab.hosts.wire.frames import *  # noqa: F403
from mrclab.hosts.wire.headers import *  # noqa: F403
from mrclab.hosts.wire.layouts import *  # noqa: F403
from mrclab.hosts.wire.psn import *  # noqa: F403
from mrclab.hosts.wire.route import *  # noqa: F403
