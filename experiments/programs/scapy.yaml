description: A requester written with scapy alone writes to one of our hosts, through a queue that it overfills.
engine: mininet
topology:
  planes: 2
  hosts_per_leaf: 1
  link_rate: 10Mbps
  uplink_rate: 1Mbps     # so that one host can fill a queue
  queue_limit: 32KiB     # half of the write
agentless: [h2]
timeout: 60s
traffic:
  - pattern: program
    server_first: true
    command:
      h1: python scapy_target.py
      h2: python scapy_requester.py h1
expect:
  programs.*.completed: true       # h1 had the right bytes, and h2 had an ACK and the answer to its probe
  foreign.*.received_bytes: 64KiB
  switch_counters.trimmed: {min: 1}
