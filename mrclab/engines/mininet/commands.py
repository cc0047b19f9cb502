"""The commands of Mininet's prompt that suit this fabric. `NODE COMMAND` works besides."""

SHELL_COMMANDS = {
    "nodes": "list the nodes",
    "net": "list each node's links",
    "links": "list the links",
    "ports": "list each switch's ports",
    "intfs": "list each node's interfaces",
    "dump": "list each node's interfaces, addresses and process",
    "pingall": "pingall [SECONDS]: ping between all hosts",
    "pingallfull": "ping between all hosts, with round-trip times",
    "pingpair": "ping between the first two hosts",
    "pingpairfull": "ping between the first two hosts, with round-trip times",
    "iperf": "iperf [HOST HOST]: measure one TCP flow with iperf3",
    "iperfudp": "iperfudp [RATE [HOST HOST]]: send UDP at a rate such as 5M with iperf3",
    "sh": "sh COMMAND: run a command in the switches' namespace",
    "py": "py EXPRESSION: evaluate Python, with `net` and the nodes by name",
    "px": "px STATEMENT: execute Python, with `net` and the nodes by name",
    "time": "time COMMAND: time one of Mininet's commands",
    "noecho": "noecho NODE COMMAND: run a full-screen program on a node",
    "xterm": "xterm NODE...: open a terminal on each node",
}

# The rest of Mininet's commands, each with what to do instead.
LEFT_OUT = {
    "dpctl": "these switches run P4, not OpenFlow. Use `tables SWITCH` or `p4rt SWITCH`.",
    "gterm": "gnome-terminal would open its window outside the lab. Use `xterm NODE`.",
    "x": "a node needs no tunnel to a display on this machine. Use `NODE PROGRAM &`.",
}


def shell_help(command: str) -> tuple[str, str]:
    """Its usage, and what it does."""
    usage, _, text = SHELL_COMMANDS[command].rpartition(": ")
    return usage or command, text
