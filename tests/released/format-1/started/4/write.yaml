description: One write into your responder. One of its two paths is longer, so packets overtake each other.
engine: sim
topology:
  planes: 1
  link_rate: 100Gbps
  link_overrides: [{link: [p1l1, p1s2], delay: 3us}]
transport: {name: "responder.py:MyMrc", params: {first_psn: 0}}
timeout: 5ms
traffic:
  - {from: h1, to: h3, size: 1MiB}
capture: [[h3, p1l2]]
