description: The paper's 2-byte writes, under one leaf and across a spine. It halves these times, to 5.09 and 6.54 us.
engine: sim
topology: 8x100g-measured
transport: {name: mrc, params: {nic: deployed}}
traffic:
  - {name: local, pattern: write, from: h1, to: h2, size: 2}
  - {name: across, pattern: write, from: h3, to: h9, size: 2}
expect:
  traffic.local.seconds: {min: 10.17us, max: 10.19us}
  traffic.across.seconds: {min: 13.07us, max: 13.09us}
