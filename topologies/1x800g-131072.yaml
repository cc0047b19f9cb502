# The conventional design of `mrclab size`: the same GPUs with 1 x 800G each, on 14,336 switches of 64 ports.
# Only for the flow engine.
kind: four-tier
planes: 1
halls: 4
pods: 32             # per hall
leaves: 32           # per pod
spines: 32           # per pod
cores: 1024          # per hall
tops: 2048
trunk: 16
hosts_per_leaf: 32
link_rate: 800Gbps
link_delay: 1us
node: {gpus: 8, link_rate: 3600Gbps, latency: 1us, rails: true}
