"""An experiment's choice of transport. Its class lies in a lower layer, since a traffic entry may have one too."""

from mrclab.inputs.transport import TransportSpec

__all__ = ["CONVERGENCE_RTTS", "TransportSpec"]

CONVERGENCE_RTTS = 100  # base round trips that routing takes, when the experiment gives no `convergence`
