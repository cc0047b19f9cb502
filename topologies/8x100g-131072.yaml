# The deployed design: 131,072 GPUs with 8 x 100G each, on 6,144 switches of 512 ports. Only for the flow engine.
planes: 8
leaves: 512
spines: 256
hosts_per_leaf: 256
link_rate: 100Gbps
link_delay: 1us
node: {gpus: 8, link_rate: 3600Gbps, latency: 1us, rails: true}
