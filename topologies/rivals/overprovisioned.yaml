# The reference with twice its spines: uplinks for twice what the hosts can send.
planes: 8
leaves: 4
spines: 8
hosts_per_leaf: 4
link_rate: 100Gbps
link_delay: 1us
