description: A leaf fails with eviction off. Every eighth packet is still sent into it, and lost.
engine: sim
topology: 8x100g
transport: {params: {eviction: false}}
traffic:
  - {pattern: write, from: h1, to: h9, duration: 1ms}
faults:
  - {at: 100us, for: 400us, switch: p1l2, do: down}
expect:
  faults.*.avoided_after_s: {min: 390us}
  flows.*.retransmits: {min: 500}    # with eviction, about 130
