"""Tables as data frames, for those who have pandas."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mrclab.errors import InputError, MrclabError, suggest

if TYPE_CHECKING:
    from pandas import DataFrame


def data_frame(tables: Mapping[str, Sequence[Mapping[str, Any]]], name: str) -> "DataFrame":
    if name not in tables:
        raise InputError(f"there is no table '{name}' with any rows. {suggest(name, tables)}")
    try:
        import pandas
    except ImportError:
        raise MrclabError("a data frame needs pandas. Run: pip install pandas") from None
    return pandas.DataFrame(tables[name])
