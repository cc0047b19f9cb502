description: Sixteen hosts exchange a piece with every other, as expert parallelism does.
engine: sim
topology: 8x100g
traffic:
  - {pattern: alltoall, size: 4MiB}
expect:
  jobs.alltoall.verified: true
