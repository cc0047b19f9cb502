# The reference for its rivals: 16 hosts with 8 x 100G each, in two tiers with no oversubscription.
planes: 8
leaves: 4
spines: 4
hosts_per_leaf: 4
link_rate: 100Gbps
link_delay: 1us
