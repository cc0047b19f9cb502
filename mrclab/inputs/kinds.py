"""Entries whose keys depend on their kind, such as faults. Each kind is a subclass."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import ValidatorFunctionWrapHandler, model_validator

from mrclab.errors import suggest
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import Spec, refuse_unknown


class Kinded(Spec):
    """Checking data as a direct subclass of this gives an instance of the kind that the data names."""

    label: ClassVar[str]  # how a message names a kind, like "do: {}"
    kind_key: ClassVar[str]  # the key that names it

    @classmethod
    def kinds(cls) -> Iterable[type[Self]]:
        """Those that are built in."""
        raise NotImplementedError

    @classmethod
    def kind_for(cls, given: Mapping[str, Any]) -> type[Self]:
        raise NotImplementedError

    @classmethod
    def own_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def _every_key(cls) -> list[str]:
        return list(dict.fromkeys(key for kind in cls.kinds() for key in kind.own_keys()))

    def check_values(self) -> None:
        """Raise PlacedError if they do not fit together. Each has the right type by now."""

    @model_validator(mode="wrap")
    @classmethod
    def _as_its_kind(cls, data: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        if isinstance(data, dict) and Kinded in cls.__bases__:
            return cls._check_as_kind(data)
        entry = validate(data)
        entry.check_values()
        return entry

    @classmethod
    def _check_as_kind(cls, data: dict[Any, Any]) -> Self:
        written = {str(key).strip().lower(): key for key in data}
        given = {name: data[key] for name, key in written.items() if data[key] is not None}
        try:
            kind = cls.kind_for(given)
        except PlacedError:
            if cls.kind_key not in given:  # it may be only misspelt
                refuse_unknown(data, cls._every_key())
            raise
        keys = kind.own_keys()
        if written.keys() - keys:  # importing every kind is slow
            refuse_unknown(data, [*keys, *cls._every_key()])
        what = cls.label.format(str(given.get(cls.kind_key, kind.model_fields[cls.kind_key].default)).strip())
        for key in given:
            if key not in keys:
                raise PlacedError((key,), f"{what} takes no '{key}'. {suggest(key, keys)}")
        for name, field in kind.model_fields.items():
            if field.is_required() and (field.alias or name) not in given:
                raise PlacedError((field.alias or name,), f"{what} requires this key. Add it.")
        # A default may be written as a user would, like "1us".
        defaults = {field.alias or name: field.default for name, field in kind.model_fields.items()}
        return kind.check({key: value for key, value in defaults.items() if isinstance(value, str)} | given)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            """A key that only other kinds take reads as None."""
            if not name.startswith("_") and any(name in kind.model_fields for kind in self.kinds()):
                return None
            return super().__getattr__(name)
