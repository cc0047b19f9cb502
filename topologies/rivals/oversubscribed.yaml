# The reference with a quarter of its spines: 4:1 oversubscribed.
planes: 8
leaves: 4
spines: 1
hosts_per_leaf: 4
link_rate: 100Gbps
link_delay: 1us
