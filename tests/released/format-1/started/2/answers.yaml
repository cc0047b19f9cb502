address_on_link: 'fcbb:bb00:4001:2::'
address_sent: 'fcbb:bb00:4003:4801:4001:2::'
lab: 2
packets_lost: '36'
student: s1
