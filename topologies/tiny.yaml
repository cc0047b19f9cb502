# The least that still sprays over planes and spines: two hosts and four paths.
planes: 2
leaves: 2
spines: 2
hosts_per_leaf: 1
link_rate: 10Mbps
