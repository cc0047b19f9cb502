description: Four pipeline stages pass eight microbatches forward, and their gradients back.
engine: sim
topology: 8x100g
traffic:
  - {pattern: pipeline, hosts: [h1, h9, h2, h10], size: 512KiB, microbatches: 8, compute: 10us, steps: 2}
expect:
  jobs.pipeline.verified: true
