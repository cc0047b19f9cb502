"""An experiment's choice of transport, and its settings."""

from typing import Any

from pydantic import Field, model_validator

from mrclab.model.schema import Spec


class TransportSpec(Spec):
    name: str = "mrc"
    policy: str | None = None
    cc: str | None = None
    params: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _by_name(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data
