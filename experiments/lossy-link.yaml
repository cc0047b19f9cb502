description: An uplink loses one packet in five. Its path is evicted, and has to pass probes to return.
topology: default
traffic:
  - {pattern: write, from: h1, to: h3, size: 16MiB}
faults:
  - {at: 500ms, link: [p2l1, p2s2], do: loss, fraction: 20%}
expect:
  flows.*.evictions: {min: 1}
  flows.*.goodput_bps: {min: 30Mbps}
