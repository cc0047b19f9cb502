goodput: 251 Gb/s
lab: 1
nodes: h9 p2l3 p2l4 p2s2
packets_lost: '60'
paths: '6'
student: s1
