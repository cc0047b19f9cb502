goodput_roce: 60.5 Gb/s
lab: 4
reordered: '884'
resent: '18'
resent_roce: '650'
student: s1
