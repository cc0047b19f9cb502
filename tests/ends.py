from mrclab.fabric.graph import load_fabric
from mrclab.hosts.agent import Agent


class Connected:
    """A sender and h3 with nothing between them: the test carries each frame."""

    def __init__(self, spec, sender="h1", receiver=None):
        fabric = load_fabric({"planes": 1, "link_rate": "100Gbps"})
        self.a, self.b = (
            Agent(fabric, sender, spec, 1, False),
            receiver or Agent(fabric, "h3", spec, 1, False),
        )
        local, remote = self.a.new_endpoint(), self.b.new_endpoint()
        self.a.connect(local, remote, "flow")
        self.b.connect(remote, local, "flow")
        self.qp, self.peer = self.a.qps[local.qpn], self.b.qps[remote.qpn]
        self.now, self.rtt = 0.0, fabric.base_rtt_s

    def sent(self, rtts=1):
        frames, end = [], self.now + rtts * self.rtt
        while self.now < end:
            frames += [frame for _, _, frame in self.a.poll(self.now)]
            self.now = min(self.a.deadline, end)
        return frames
