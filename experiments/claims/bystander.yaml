description: On one plane of 400G, a host streams for 500 us, alone or to the neighbour of the target of a 7-to-1 incast.
engine: sim
timeout: 20ms
topology: rivals/testbed-single-plane
traffic:
  - {name: alone, from: h16, to: h2, duration: 500us}
sweep:
  transport: [mrc, roce]
  traffic:
    - [{name: alone, from: h16, to: h2, duration: 500us}]
    - - {name: bystander, from: h16, to: h2, duration: 500us}
      - {pattern: incast, to: h1, from: [h5, h6, h7, h9, h10, h11, h13], duration: 500us}
  seed: [1, 2, 3]
