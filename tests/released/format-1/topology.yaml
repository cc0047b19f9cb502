planes: 2
leaves: 2
spines: 2
hosts_per_leaf: 2
link_rate: 100Gbps
uplink_rate: 200G
link_delay: 1us
link_overrides: [{link: [p1l1, p1s2], rate: 100G}]
mtu: 1024
queue_limit: 64KiB
