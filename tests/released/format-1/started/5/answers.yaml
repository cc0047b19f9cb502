evictions: '11'
evictions_without: '60'
goodput_without: 144 Gb/s
lab: 5
student: s1
trims: '649'
