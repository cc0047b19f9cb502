# 16 hosts with 4 x 100G each, as in the MRC paper's comparison with RoCE, at a quarter of its hosts.
planes: 4
leaves: 4
spines: 4
hosts_per_leaf: 4
link_rate: 100Gbps
link_delay: 1us
