avoided_after: "37.3 \xB5s"
lab: 6
reused_after: "176 \xB5s"
student: s1
worst_step_mrc: "171 \xB5s"
worst_step_roce: 1.38 ms
