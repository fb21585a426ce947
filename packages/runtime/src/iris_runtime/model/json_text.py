"""JSON that a model wrote."""

import json
import math
from typing import Any

MAX_DEPTH = 64


def parse_json(text: str) -> Any:
    """Raises `ValueError` for what isn't JSON, and for what could not be stored as JSON again."""
    try:
        return require_shallow(_DECODER.decode(text))
    except RecursionError:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep") from None


def require_shallow(value: Any) -> Any:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = [child for item in level for child in _children(item)]
        if not level:
            return value
    raise ValueError(f"it is nested more than {MAX_DEPTH} deep")


def _children(value: Any) -> Any:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number


_DECODER = json.JSONDecoder(parse_constant=_finite, parse_float=_finite)
