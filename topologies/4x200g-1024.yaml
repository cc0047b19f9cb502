# 1,024 hosts with 4 x 200G each, with no oversubscription. For the sim engine.
planes: 4
leaves: 32
spines: 32
hosts_per_leaf: 32
link_rate: 200Gbps
link_delay: 1us
