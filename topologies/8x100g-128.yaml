# 128 hosts with 8 x 100G each, with no oversubscription. For the sim engine.
planes: 8
leaves: 8
spines: 16
hosts_per_leaf: 16
link_rate: 100Gbps
link_delay: 1us
