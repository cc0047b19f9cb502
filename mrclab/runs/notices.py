"""What the command line must know of a run's troubles, without importing all that a run needs."""

SMALLER = "Use fewer hosts, connections or QPs, smaller tensors or shorter links"
OUT_OF_MEMORY = f"out of memory. {SMALLER}: --dry-run estimates what a run needs."


class IgnoredSettingWarning(UserWarning):
    """How a Python program hears, as its lab boots, of a setting that will have no effect."""
