description: A GOAL schedule, in which one host hands work to two others and merges their answers.
engine: sim
topology: 8x100g
traffic:
  - {pattern: goal, file: scatter.goal, hosts: [h1, h9, h10]}
expect:
  jobs.goal.verified: true
  jobs.goal.compute_s: {min: 79us, max: 81us}
  # 80 us of computing, 2.1 MB at 800 Gb/s, and two crossings of the fabric.
  jobs.goal.seconds: {min: 101us, max: 115us}
