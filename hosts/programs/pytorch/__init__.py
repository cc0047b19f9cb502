"""The `mrc` backend of torch.distributed. From the bottom up: channel, messenger, operation, collectives, group."""

import os
from typing import Any


def register() -> None:
    """torch calls this entry point whenever it is imported, so it loads nothing until a group is made."""
    if not os.environ.get("MRCLAB_AGENT"):
        return  # merely knowing of another backend changes how torch sets up a group like "cpu:gloo"
    import torch.distributed as dist

    if dist.is_available():
        dist.Backend.register_backend("mrc", _make_group, extended_api=True, devices=["cpu"])


def _make_group(options: Any, backend_options: object) -> object:
    from mrclab.hosts.programs.pytorch.group import make_group

    if backend_options is not None:
        raise ValueError("the mrc backend takes no pg_options. Set the experiment's `transport` instead.")
    return make_group(options)
