description: One write into your responder, while each link between switches loses 1% of its frames.
engine: sim
topology: {planes: 1, spines: 4, link_rate: 100Gbps}
transport: "responder.py:MyMrc"
timeout: 50ms
traffic:
  - {from: h1, to: h3, size: 4MiB}
faults:
  - {link: uplinks, do: loss, fraction: 1%}
