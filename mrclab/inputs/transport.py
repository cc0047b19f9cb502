"""A choice of transport, and its settings."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from mrclab.inputs.document import plain_value
from mrclab.inputs.plugins import ClassName, anchored, is_plugin, short_name
from mrclab.inputs.schema import Spec
from mrclab.inputs.units import Time


def flattened(params: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """With dotted keys, as `--set` takes them."""
    for key, value in params.items():
        if isinstance(value, Mapping) and value:
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


class TransportSpec(Spec):
    name: ClassName = "mrc"
    policy: ClassName | None = None
    cc: ClassName | None = None
    convergence: Time | None = None  # how long routing takes to rewrite ECMP groups after a change
    params: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _by_name(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data

    @field_validator("params")
    @classmethod
    def _any_spelling(cls, params: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        """Letter case and quotes do not count, unless a plug-in may be reading them."""
        if any(is_plugin(info.data.get(key) or "") for key in ("name", "policy", "cc")):
            return params
        return {k.lower(): plain_value(v) if isinstance(v, str) else v for k, v in params.items()}

    def classes(self) -> dict[str, str]:
        """The keys that name a class, where they are set."""
        return {key: value for key in ("name", "policy", "cc") if (value := getattr(self, key))}

    def anchored(self, folder: Path) -> Self:
        """With its plug-ins' paths counted from that folder."""
        return self.model_copy(update={key: anchored(name, folder) for key, name in self.classes().items()})

    @property
    def choice(self) -> tuple[dict[str, str], dict[str, Any]]:
        """What makes two the same on a host."""
        return self.classes(), self.params

    @property
    def label(self) -> str:
        """Like `roce qps=16`."""
        params = (f"{key}={value}" for key, value in flattened(self.params))
        return " ".join([*map(short_name, self.classes().values()), *params])
