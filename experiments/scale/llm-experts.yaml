description: Mixtral 8x7B's shape on 64 GPUs in nodes of 8, cut to 4 layers and a hundredth of the size. An uplink flaps in step 2.
engine: sim
topology: nodes-64
traffic:
  - {pattern: llm, model: experts, layers: 4, tp: 4, pp: 2, dp: 8, ep: 4, microbatches: 4, steps: 2, scale: 1%}
faults:
  - {step: 2, for: 6ms, link: [p1l1, p1s1], do: flap, period: 400us}
expect:
  jobs.llm.verified: true
  faults.*.packets_hit: {min: 1}
