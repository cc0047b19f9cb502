description: >-
  A ring all-reduce of 8 MiB on 8 hosts over MRC's ideal NIC, placed so that it leaves each leaf once, with and
  without 4:1 oversubscription.
engine: sim
timeout: 100ms
topology: rivals/two-tier
traffic:
  - {pattern: allreduce, hosts: [h1, h2, h3, h4, h5, h6, h7, h8], size: 8MiB}
sweep:
  topology: [rivals/two-tier, rivals/oversubscribed]
