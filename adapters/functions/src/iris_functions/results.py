"""What a function returns, as the text that the model reads.

Libraries are known by their methods, so none of them is imported.
"""

import base64
import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set, ValuesView
from itertools import islice
from types import SimpleNamespace
from typing import Any

from pydantic_core import to_jsonable_python

from iris_domain.errors import IrisToolError, describe_exception
from iris_domain.tools import ToolResult
from iris_domain.values import compact_json

MAX_ITEMS = 1_000_000
"""Of an iterator, which may never end."""
# Of polars, Arrow, torch and `array`.
_CONVERTERS = ("to_dicts", "to_pylist", "as_py", "tolist", "to_list")


def to_result(value: Any) -> ToolResult:
    if isinstance(value, ToolResult):
        return value
    if value is None or isinstance(value, str):
        return ToolResult(text=value or "")
    try:
        return ToolResult(text=compact_json(_data(value)))
    except RecursionError:
        why = "it contains itself, or is nested too deeply"
    except Exception as error:
        why = describe_exception(error)
    raise IrisToolError(
        f"The tool ran, and any effect stands, but its result can't be turned into data: {why}. "
        "The function must return text, or values such as numbers, lists and dicts."
    )


def _data(value: Any) -> Any:
    kind = type(value)
    if value is None or kind in (str, int, bool):
        return value
    if isinstance(value, float):
        # JSON has neither. In a table, NaN marks a missing value.
        return float(value) if math.isfinite(value) else None if math.isnan(value) else compact_json(value)
    if isinstance(value, Mapping):
        return _mapping(value.items())
    if kind in (list, tuple):
        return [_data(item) for item in value]
    if isinstance(value, bytes | bytearray | memoryview):
        return _bytes(bytes(value))
    if hasattr(kind, "__pydantic_serializer__"):
        return _by_pydantic(value)
    if (plain := _from_a_library(value)) is not value:
        return _data(plain)
    if dataclasses.is_dataclass(kind):
        return {field.name: _data(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Iterator | Sequence | Set | ValuesView) and not isinstance(value, str):
        items = [_data(item) for item in islice(value, MAX_ITEMS + 1)]
        if len(items) > MAX_ITEMS:
            raise IrisToolError(f"it has over {MAX_ITEMS:,} items")
        return items
    return to_jsonable_python(value, fallback=_own_text)


def _by_pydantic(model: Any) -> Any:
    """Its own aliases, serializers and hidden fields hold."""
    return _data(to_jsonable_python(model, fallback=_data))


def _from_a_library(value: Any) -> Any:
    """One step nearer to plain values, or the value itself."""
    kind = type(value)
    if kind.__name__ in ("NAType", "NaTType"):
        return None
    if kind.__name__.lower().endswith("dtype"):
        return str(value)
    # Named tuples, and SQLAlchemy's rows.
    if hasattr(kind, "_asdict") and hasattr(kind, "_fields"):
        return _named(list(value._fields), value)
    if hasattr(kind, "iloc"):
        return _from_pandas(value)
    if hasattr(kind, "__array_interface__") and hasattr(kind, "dtype"):
        return _from_numpy(value)
    if converter := next((name for name in _CONVERTERS if hasattr(kind, name)), None):
        return getattr(value, converter)()
    # The rows of sqlite3 and asyncpg.
    if hasattr(kind, "keys") and hasattr(kind, "__getitem__"):
        return _named(list(value.keys()), value) if _is_a_row(value) else dict(value)
    if attributes := getattr(kind, "__attrs_attrs__", None):
        return {one.name: getattr(value, one.name) for one in attributes if one.repr}
    return vars(value) if isinstance(value, SimpleNamespace) else value


def _is_a_row(value: Any) -> bool:
    """Unlike a mapping, it iterates over its values."""
    return isinstance(value, Sequence) or type(value).__name__ == "Record"


def _from_pandas(table: Any) -> Any:
    index = table.index
    is_labelled = any(name is not None for name in index.names) or index.dtype.kind not in "iu"
    if table.ndim == 1:
        # The numbers of a series may be its labels, such as years, unless they only count its rows.
        is_counted = not is_labelled and index.tolist() == list(range(len(index)))
        return table.tolist() if is_counted else _named(index.tolist(), table.tolist())
    if is_labelled or index.tolist() != list(range(len(index))):
        table = table.reset_index(allow_duplicates=True)
    names = table.columns.tolist()
    return [_named(names, row) for row in table.itertuples(index=False, name=None)]


def _from_numpy(array: Any) -> Any:
    kind = array.dtype
    if kind.names:
        return list(array) if array.ndim else {name: array[name] for name in kind.names}
    if kind.kind in "mM":
        # `tolist` would give a count of nanoseconds.
        return list(array) if array.ndim else None if array != array else str(array)
    if kind.kind == "f" and kind.itemsize != 8:
        # Through text, so that 0.1 doesn't become 0.10000000149.
        return array.astype(str).astype(float).tolist()
    return array.tolist()


def _named(names: list[Any], values: Iterable[Any]) -> Any:
    """As pairs if a name repeats, as after a join, so that no value is lost."""
    pairs = list(zip(names, values, strict=True))
    return named if len(named := dict(pairs)) == len(pairs) else pairs


def _mapping(items: Iterable[tuple[Any, Any]]) -> Any:
    pairs = [(_key(key), _data(value)) for key, value in items]
    return named if len(named := dict(pairs)) == len(pairs) else pairs


def _key(key: Any) -> str:
    if isinstance(key, tuple):
        return ",".join(filter(None, map(_key, key)))
    return data if isinstance(data := _data(key), str) else compact_json(data)


def _bytes(data: bytes) -> Any:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


def _own_text(value: Any) -> str:
    """Of a type that says how it is written, such as an id or a URL. A table's text is shortened."""
    kind: Any = type(value)
    if kind.__str__ is object.__str__ or hasattr(kind, "shape") or hasattr(kind, "columns"):
        raise IrisToolError(f"it holds a value of the type {kind.__qualname__}")
    return str(value)
