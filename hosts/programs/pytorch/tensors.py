"""Between a script's tensors, flat copies of them, and bytes. And the arithmetic of a reduction."""

from collections.abc import Sequence

import torch
from torch import Tensor

_FOLDS = {
    "SUM": torch.add,
    "AVG": torch.add,
    "PRODUCT": torch.mul,
    "MIN": torch.minimum,
    "MAX": torch.maximum,
    "BAND": torch.bitwise_and,
    "BOR": torch.bitwise_or,
    "BXOR": torch.bitwise_xor,
}


def check_dense(tensor: Tensor) -> None:
    if tensor.device.type != "cpu":
        raise NotImplementedError(
            f"the mrc backend takes CPU tensors, and this is on {tensor.device}. Use .cpu()."
        )
    if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
        raise NotImplementedError(
            "the mrc backend takes dense tensors, and not sparse, quantized or nested ones."
        )


def joined(tensors: Sequence[Tensor]) -> Tensor:
    """A flat copy of them all. Collectives work on copies, so that one that fails leaves no half result."""
    for tensor in tensors:
        check_dense(tensor)
        if tensor.dtype != tensors[0].dtype:
            raise ValueError(
                f"these tensors must have one dtype, but have {tensors[0].dtype} and {tensor.dtype}."
            )
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors])


def fill(tensors: Sequence[Tensor], flat: Tensor) -> None:
    """The reverse of `joined`. As with any backend, autograd does not see it."""
    with torch.inference_mode():
        for tensor, part in zip(tensors, flat.split(sizes_of(tensors)), strict=True):
            tensor.data.copy_(part.view(tensor.shape))


def sizes_of(tensors: Sequence[Tensor]) -> list[int]:
    return [tensor.numel() for tensor in tensors]


def bytes_of(flat: Tensor) -> memoryview:
    """They share its memory."""
    return memoryview(flat.view(torch.uint8).numpy() if flat.numel() else bytearray())


class Reduction:
    def __init__(self, name: str, dtype: torch.dtype) -> None:
        """Refuses what it cannot do now, on every rank alike, before anything is sent."""
        self._name = name
        if self._name not in _FOLDS:
            raise NotImplementedError(f"the mrc backend lacks {self._name}. It has {', '.join(_FOLDS)}.")
        try:
            sample = torch.zeros(1, dtype=dtype)
            self.fold(sample, sample)
            self.finish(sample, 1)
        except RuntimeError:
            raise NotImplementedError(
                f"torch has no {self._name} for {dtype}. Convert the tensor first."
            ) from None

    def fold(self, ours: Tensor, theirs: Tensor) -> None:
        _FOLDS[self._name](theirs, ours, out=ours)

    def finish(self, total: Tensor, ranks: int) -> None:
        if self._name == "AVG":
            total.div_(ranks)
