"""From P4 source to what a switch loads."""

from mrclab.compiler.build import build_program

__all__ = ["build_program"]
