# 16 hosts with 4 x 200G each, with no oversubscription. For the sim engine.
planes: 4
leaves: 2
spines: 8
hosts_per_leaf: 8
link_rate: 200Gbps
link_delay: 1us
