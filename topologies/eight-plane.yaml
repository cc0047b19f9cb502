# Eight planes, as deployed, at a rate that 32 emulated switches can carry.
planes: 8
leaves: 2
spines: 2
hosts_per_leaf: 2
link_rate: 4Mbps
