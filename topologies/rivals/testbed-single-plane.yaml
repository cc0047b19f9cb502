# The testbed as one plane: 1 x 400G per host. The MRC paper's incast ran on this shape.
planes: 1
leaves: 4
spines: 4
hosts_per_leaf: 4
link_rate: 400Gbps
link_delay: 1us
