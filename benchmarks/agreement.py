"""The same experiments in virtual time and on Mininet, with each switch that this machine has."""

from measure import SWITCHES, measure, note_missing_bmv2, print_table

EXPERIMENTS = {"write": {}, "incast": {"topology": "default", "traffic.0.size": "4MiB"}, "link-flap": {}}


def rows():
    for name, changes in EXPERIMENTS.items():
        simulated = measure(name, engine="sim", set=changes).result.traffic[0].goodput_bps
        row = [f"`{name}`", f"{simulated / 1e6:.1f} Mb/s"]
        for switch in SWITCHES:
            result = measure(name, engine="mininet", switch=switch, set=changes).result
            real = result.traffic[0].goodput_bps
            row.append(
                f"{real / 1e6:.1f} Mb/s ({simulated / real - 1:+.1%}){'' if result.valid else ', not valid'}"
            )
        yield row


if __name__ == "__main__":
    print_table(["Goodput on `default`", "sim", *(f"Mininet, {switch}" for switch in SWITCHES)], rows())
    note_missing_bmv2()
