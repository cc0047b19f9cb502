"""What Mininet calls a port. It imports nothing of Linux's, since the simulator's prompt uses it too."""


def interface(node: str, port: int) -> str:
    return f"{node}-eth{port}"
