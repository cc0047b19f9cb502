# 1,024 hosts with 8 x 100G each, and 256 paths between leaves, with no oversubscription. For the sim engine.
planes: 8
leaves: 32
spines: 32
hosts_per_leaf: 32
link_rate: 100Gbps
link_delay: 1us
