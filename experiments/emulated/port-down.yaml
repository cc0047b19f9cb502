description: One of the receiver's four ports goes down, in real time.
topology: default
traffic:
  - {pattern: write, from: h1, to: h3, duration: 5s}
faults:
  - {at: 1s, for: 2s, link: [h3, p1l2], do: down}
expect:
  faults.*.goodput_kept: {min: 70%}
