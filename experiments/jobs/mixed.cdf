# Flow size in bytes, and the percentage of flows up to it. Made up: many small flows, and most bytes in large ones.
100 0
1000 30
10000 70
100000 95
1000000 100
