# The conventional design: 16 hosts with 1 x 800G each, in a three-tier fat tree with no oversubscription.
kind: three-tier
planes: 1
pods: 4
leaves: 2            # per pod
spines: 2            # per pod
cores: 4
hosts_per_leaf: 2
link_rate: 800Gbps
link_delay: 1us
