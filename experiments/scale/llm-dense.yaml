description: Llama 3 70B's shape on 64 GPUs in nodes of 8, cut to 8 layers and a hundredth of the size. A GPU's port flaps in step 2.
engine: sim
topology: nodes-64
traffic:
  - {pattern: llm, model: dense, layers: 8, tp: 8, pp: 2, dp: 4, microbatches: 4, steps: 2, scale: 1%}
# Each tensor group fills a node, so all other traffic stays on its rail, and no packet crosses a spine.
faults:
  - {step: 2, for: 6ms, link: [h1, p1l1], do: flap, period: 400us}
expect:
  jobs.llm.verified: true
  faults.*.packets_hit: {min: 1}
