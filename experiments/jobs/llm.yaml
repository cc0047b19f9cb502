description: A small model of experts on 16 GPUs in nodes of 4, with tensor, pipeline, expert and data parallelism.
engine: sim
topology:
  planes: 2
  leaves: 4
  spines: 4
  hosts_per_leaf: 4
  link_rate: 100G
  node: {gpus: 4, link_rate: 1800G, rails: true}
traffic:
  - pattern: llm
    model: experts
    layers: 2
    hidden: 256
    ffn: 512
    vocabulary: 2000
    sequence: 256
    tp: 2
    pp: 2
    ep: 4
    tflops: 5
    steps: 3
    stragglers: {host: h6, factor: 1.5, steps: 2}
expect:
  jobs.llm.verified: true
  jobs.llm.exposed_by_kind_s.expert: {min: 1us}
