# The reference with fewer, faster links: 2 x 400G per host.
planes: 2
leaves: 4
spines: 4
hosts_per_leaf: 4
link_rate: 400Gbps
link_delay: 1us
