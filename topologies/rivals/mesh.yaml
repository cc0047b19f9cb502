# A flat, dragonfly-like mesh with as many switches and links as the reference: 16 hosts with 8 x 100G each.
kind: mesh
planes: 8
groups: 4
leaves: 2            # per group
global_links: 2      # between each two groups
hosts_per_leaf: 2
detour: 1            # paths may be this many hops longer than the shortest
link_rate: 100Gbps
link_delay: 1us
