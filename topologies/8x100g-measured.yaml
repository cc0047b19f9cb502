# 8x100g with the hop that the MRC paper measured: 0.725 us for a cable and a switch, of which a small frame's
# own bits take 0.011. With `nic: deployed`, latencies are the paper's. For the sim engine.
planes: 8
leaves: 2
spines: 8
hosts_per_leaf: 8
link_rate: 100Gbps
link_delay: 714ns
