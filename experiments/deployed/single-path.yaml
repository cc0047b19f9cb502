description: Single-path traffic takes half of one port, and the deployed NIC gives up part of every port.
engine: sim
topology:
  planes: 4
  leaves: 2
  spines: 4
  hosts_per_leaf: 4
  link_rate: 25Gbps
  link_delay: 714ns
  nic_latency: 1.82us
  queue_limit: 1MiB  # deep, as RoCE needs: in a shallow queue it would lose packets and give way
  ecn_min: 12KiB
  ecn_max: 48KiB
transport: {name: mrc, params: {nic: deployed}}
traffic:
  - {name: sprayed, pattern: write, from: h1, to: h5, duration: 1ms}
  - name: single
    pattern: write
    from: h2
    to: h5
    duration: 1ms
    rate: 12Gbps
    transport: {name: roce, params: {dcqcn: false, tx_window: 1MiB}}
expect:  # With --set transport.params.nic=ideal, it fills the other three planes and misses the first.
  traffic.sprayed.goodput_bps: {min: 40Gbps, max: 56Gbps}  # four times the 13 that are left in one plane
  traffic.single.goodput_bps: {min: 10Gbps}
