# 64 GPUs in 8 nodes of 8, each GPU with 4 x 100G. GPU i of every node is on leaf i. For the sim engine.
planes: 4
leaves: 8
spines: 8
hosts_per_leaf: 8
link_rate: 100Gbps
link_delay: 1us
node: {gpus: 8, link_rate: 3600Gbps, latency: 1us, rails: true}
