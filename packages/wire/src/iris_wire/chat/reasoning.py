"""Collects the fields of an assistant message that its provider wants back."""

from iris_wire.fields import JsonObject, as_object, as_objects, as_text

_TEXT_FIELDS = ("reasoning_content", "reasoning")
_GROWING_DETAILS = {"reasoning.text": "text", "reasoning.summary": "summary"}


class ReasoningCollector:
    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = {}
        self._details: list[JsonObject] = []
        self._blocks: list[JsonObject] = []
        self._signatures: JsonObject = {}

    def add(self, message: JsonObject, *, whole: bool = False) -> str:
        """Take a message or a streamed part of one, and return the reasoning that a person can read."""
        for name in _TEXT_FIELDS:
            # An empty one counts: DeepSeek asks for the field, whatever it holds.
            if isinstance(message.get(name), str):
                pieces = self._texts.setdefault(name, [])
                pieces += [message[name]] if message[name] else []
        for detail in as_objects(message.get("reasoning_details")):
            if whole or not self._extend_detail(detail):
                self._details.append(dict(detail))
        for block in as_objects(message.get("thinking_blocks")):
            if whole or not self._extend_block(block):
                self._blocks.append(dict(block))
        if message.get("extra_content"):
            self._signatures["extra_content"] = message["extra_content"]
        if signatures := as_object(message.get("provider_specific_fields")).get("thought_signatures"):
            self._signatures["provider_specific_fields"] = {"thought_signatures": signatures}
        return as_text(message.get("reasoning_content")) or as_text(message.get("reasoning"))

    def fields(self) -> JsonObject:
        lists = {"reasoning_details": self._details, "thinking_blocks": self._blocks}
        texts = {name: "".join(pieces) for name, pieces in self._texts.items()}
        return texts | {name: items for name, items in lists.items() if items} | self._signatures

    def _extend_detail(self, piece: JsonObject) -> bool:
        """OpenRouter streams one detail as many pieces of the same type and index."""
        name = _GROWING_DETAILS.get(as_text(piece.get("type")))
        last = self._details[-1] if self._details else {}
        if not name or last.get("signature") or any(last.get(k) != piece.get(k) for k in ("type", "index")):
            return False
        text = as_text(last.get(name)) + as_text(piece.get(name))
        last |= {key: value for key, value in piece.items() if value} | {name: text}
        return True

    def _extend_block(self, piece: JsonObject) -> bool:
        """A thinking block grows until its signature comes."""
        last = self._blocks[-1] if self._blocks else {}
        if last.get("signature") or not last.get("type") == piece.get("type") == "thinking":
            return False
        last |= piece | {"thinking": as_text(last.get("thinking")) + as_text(piece.get("thinking"))}
        return True
