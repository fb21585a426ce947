"""The base of every data type, and the canonical form that digests are taken of."""

import hashlib
import json
from collections.abc import Callable, Iterable
from typing import Self, TypeVar

from pydantic import BaseModel, ConfigDict

T = TypeVar("T")


class Frozen(BaseModel):
    """An immutable value that rejects unknown fields."""

    # A slot, so that copies, comparisons and dumps never see what was derived.
    __slots__ = ("_derived",)

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        hide_input_in_errors=True,
        serialize_by_alias=True,
        validate_by_name=True,
    )

    def derived(self, compute: Callable[[Self], T]) -> T:
        """Return `compute(self)`, computed once for each hashable `compute`.

        A long history is sent again at every step. This keeps the work on each message to once.
        """
        return derive_all([self], compute)[0]


Value = TypeVar("Value", bound=Frozen)
_MEMO = Frozen.__dict__["_derived"]


def derive_all(values: Iterable[Value], compute: Callable[[Value], T]) -> list[T]:
    """`derived` for each, without a call for each. A step does this to its whole history."""
    results, memo_of = [], _MEMO.__get__
    for value in values:
        try:
            results.append(memo_of(value)[compute])
            continue
        except AttributeError:
            _MEMO.__set__(value, {})
        except KeyError:
            pass
        results.append(memo_of(value).setdefault(compute, compute(value)))
    return results


compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def canonical_bytes(value: BaseModel, *, exclude: set[str] | None = None) -> bytes:
    """The form that is hashed and stored.

    Nulls are left out, so a field that is added with a default of `None` changes no old digest.
    Only a path can hold what UTF-8 can't, since all other text has been cleaned.
    """
    return compact_json(value.model_dump(mode="json", exclude_none=True, exclude=exclude)).encode(
        errors="replace"
    )


def json_bytes(value: BaseModel, *, exclude: set[str] | None = None) -> bytes:
    """As `canonical_bytes`, and sooner, but a fraction may be spelt another way."""
    try:
        return value.model_dump_json(exclude_none=True, exclude=exclude).encode()
    except ValueError:
        return canonical_bytes(value, exclude=exclude)


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
