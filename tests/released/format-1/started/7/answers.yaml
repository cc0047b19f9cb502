full_price: '894400'
goodput: 172 Gb/s
goodput_without: 186 Gb/s
lab: 7
resent: '17'
student: s1
