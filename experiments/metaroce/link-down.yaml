description: An uplink fails under MetaRoCE. Its flows time out and take new entropy, with no help from routing.
engine: sim
topology: rivals/two-tier
transport: metaroce
traffic:
  - {pattern: write, from: h1, to: h9, duration: 400us}
faults:
  - {name: uplink, at: 100us, for: 200us, link: [p1l1, p1s1], do: down}
expect:
  flows.*.verified: true
  flows.*.timeouts: {min: 1}
  faults.uplink.goodput_kept: {min: 0.9}
  table_writes_after_boot: 0
