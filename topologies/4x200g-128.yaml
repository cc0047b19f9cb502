# 128 hosts with 4 x 200G each, with no oversubscription. For the sim engine.
planes: 4
leaves: 8
spines: 16
hosts_per_leaf: 16
link_rate: 200Gbps
link_delay: 1us
