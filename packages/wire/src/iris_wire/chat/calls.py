"""Puts tool calls together from a stream's fragments."""

from dataclasses import dataclass, field

from iris_domain.model.reply import ProposedCall
from iris_wire.fields import JsonObject, as_arguments, as_object, as_text, is_object_text

# Where thought signatures travel: Google's own field, and LiteLLM's.
_OPAQUE_FIELDS = ("extra_content", "provider_specific_fields")


@dataclass
class _OpenCall:
    index: object
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    opaque: JsonObject = field(default_factory=dict)


class CallAssembler:
    """A new id opens a new call. Other fragments follow their index."""

    def __init__(self) -> None:
        self._calls: list[_OpenCall] = []

    def add(self, fragment: JsonObject, *, whole: bool = False) -> int:
        """Returns about how many characters it added."""
        function = as_object(fragment.get("function"))
        index, call_id, name = (
            fragment.get("index"),
            as_text(fragment.get("id")),
            as_text(function.get("name")),
        )
        call = None if whole else self._continued(index, call_id, name)
        added = 0
        if call is None:
            call, added = _OpenCall(index), 1 + len(call_id) + len(name)
            self._calls.append(call)
        call.id, call.name = call.id or call_id, call.name or name
        if piece := as_arguments(function.get("arguments")):
            call.pieces.append(piece)
        if opaque := {key: fragment[key] for key in _OPAQUE_FIELDS if fragment.get(key)}:
            call.opaque |= opaque
            added += len(str(opaque))
        return added + len(piece)

    def _continued(self, index: object, call_id: str, name: str) -> _OpenCall | None:
        candidates = [call for call in reversed(self._calls) if index is None or call.index == index]
        if not candidates:
            return None
        latest = candidates[0]
        if call_id:
            late_id = latest if not latest.id and not name else None
            return next((call for call in candidates if call.id == call_id), late_id)
        # With no ids at all, only a name can open the next call. Some servers repeat it in each fragment.
        if name and latest.name and (name != latest.name or is_object_text("".join(latest.pieces))):
            return None
        return latest

    def proposed(self) -> tuple[ProposedCall, ...]:
        return tuple(
            ProposedCall(id=call.id, name=call.name, arguments="".join(call.pieces) or "{}")
            for call in self._calls
        )

    def opaque_fields(self) -> JsonObject:
        """By position, because the ids may be empty or repeated."""
        return {str(position): call.opaque for position, call in enumerate(self._calls) if call.opaque}
