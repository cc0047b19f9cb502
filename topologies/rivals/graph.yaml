# Any nodes and links: a ring of four switches round a hub, for 16 hosts with 8 x 100G each.
kind: graph
planes: 8
switches: {north: 4, east: 4, south: 4, west: 4, hub: 0}   # the hosts on each
links:
  - [north, east]
  - [east, south]
  - [south, west]
  - {link: [west, north], delay: 2us}
  - {link: [north, hub], rate: 400Gbps}
  - {link: [east, hub], rate: 400Gbps}
  - {link: [south, hub], rate: 400Gbps}
  - {link: [west, hub], rate: 400Gbps}
detour: 1
link_rate: 100Gbps
uplink_rate: 200Gbps   # of the links that name none
link_delay: 1us
