lab: 3
marks_round_robin: '68'
slowest_reps: 67.8 Gb/s
slowest_roce: 18 Gb/s
slowest_round_robin: 78 Gb/s
student: s1
