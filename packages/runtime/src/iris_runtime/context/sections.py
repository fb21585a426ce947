"""The sections of `context.yaml`, rendered."""

from collections.abc import Mapping
from html import escape
from typing import NamedTuple

from pydantic import JsonValue

from iris_domain.config.context_file import XML_NAME, ContextSection
from iris_domain.documents import SourceDocument
from iris_domain.values import compact_json
from iris_runtime.context.templates import render_template


class RenderedContext(NamedTuple):
    system: str
    memory: str = ""
    before_current_input: str = ""


def render_section(section: ContextSection, template: SourceDocument | None, files: Mapping[str, str]) -> str:
    """`files` has texts by path. They follow the slots unescaped, and no template ever sees them."""
    slots = _slots(section, template)
    texts = [f'<file path="{escape(path)}">\n{text.rstrip()}\n</file>' for path, text in files.items()]
    return "\n\n".join([slots.rstrip(), *texts]).lstrip("\n") if texts else slots


def _slots(section: ContextSection, template: SourceDocument | None) -> str:
    slots = sorted((slot for slot in section.slots if slot.enabled), key=lambda slot: (slot.order, slot.name))
    if template:
        return render_template(template, {"slots": [slot.model_dump() for slot in slots]})
    return "\n".join(_element(slot.name, slot.content, slot.attributes) for slot in slots)


def _element(name: str, content: JsonValue, attributes: Mapping[str, str]) -> str:
    if not XML_NAME.fullmatch(name):
        name, attributes = "item", {**attributes, "name": name}
    opening = "".join([name, *(f' {key}="{escape(value)}"' for key, value in attributes.items())])
    if isinstance(content, dict | list):
        children = content.items() if isinstance(content, dict) else [("item", item) for item in content]
        inside = "".join(f"\n{_element(key, child, {})}" for key, child in children) + "\n"
    elif isinstance(content, str):
        inside = escape(content.rstrip("\n"), quote=False)
    else:
        inside = "" if content is None else compact_json(content)
    return f"<{opening}>{inside}</{name}>"
