# Drawn from your id. The check draws it again, so a change here does not count.
description: 'An uplink fails during a write. Read fcbb:bb00:2004:2802:2003:9:: too, an address of another flow.'
engine: sim
topology: {planes: 3, leaves: 4, spines: 2, hosts_per_leaf: 3, link_rate: 100G}
traffic:
- {from: h12, to: h2, size: 4480KiB}
faults:
- at: 14us
  link: [p2l4, p2s1]
  do: down
