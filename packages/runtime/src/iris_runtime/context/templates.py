"""Sandboxed Jinja over captured documents. Nothing here reads a file."""

import traceback
from collections.abc import Mapping, Sized
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from iris_domain.documents import SourceDocument
from iris_domain.errors import IrisConfigError, describe_exception
from iris_domain.values import compact_json

if TYPE_CHECKING:
    from jinja2 import Environment, Template

MAX_RENDERED_CHARS = 4 * 1024 * 1024
_TOO_LARGE = "makes more than 4 MiB of text"
_TEMPLATE_FILE = "<template>"


def compile_template(document: SourceDocument) -> "Template":
    from jinja2 import TemplateSyntaxError

    try:
        return _environment().from_string(document.require_text())
    except TemplateSyntaxError as error:
        raise IrisConfigError.at(document.original_path, str(error.message), line=error.lineno) from None
    except (RecursionError, SyntaxError):
        raise IrisConfigError.at(document.original_path, "is nested too deeply") from None


def render_template(document: SourceDocument, values: Mapping[str, Any]) -> str:
    template = document.derived(compile_template)
    try:
        pieces, size = [], 0
        for piece in template.generate(values):
            pieces.append(piece)
            if (size := size + len(piece)) > MAX_RENDERED_CHARS:
                raise IrisConfigError(_TOO_LARGE)
        return "".join(pieces).strip()
    except Exception as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == _TEMPLATE_FILE]
        line = lines[-1] if lines else None
        raise IrisConfigError.at(document.original_path, describe_exception(error), line=line) from None


@cache
def _environment() -> "Environment":
    # Imported here, because an agent with a plain `system` renders nothing.
    from jinja2 import FunctionLoader, StrictUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    environment = ImmutableSandboxedEnvironment(
        loader=FunctionLoader(_refuse_to_load),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.intercepted_binops = frozenset(("*", "**"))
    environment.binop_table |= {"*": _multiply, "**": _power}
    # Jinja's own `tojson` escapes for HTML and turns Chinese into \u sequences.
    environment.filters["json"] = compact_json
    return environment


def _refuse_to_load(name: str) -> str:
    raise IrisConfigError(f"can't include, import or extend '{name}'. A template is one file.")


def _multiply(left: Any, right: Any) -> Any:
    for items, count in ((left, right), (right, left)):
        if isinstance(items, Sized) and isinstance(count, int) and len(items) * count > MAX_RENDERED_CHARS:
            raise IrisConfigError(_TOO_LARGE)
    return left * right


def _power(base: Any, exponent: Any) -> Any:
    # A float overflows at once, where a huge integer would be worked out for hours.
    float(base) ** exponent
    return base**exponent


PACKAGED_PROMPTS = Path(__file__).parent / "prompts"


class PromptSet(NamedTuple):
    documents: Mapping[str, SourceDocument]

    def render(self, name: str, **values: Any) -> str:
        return render_template(self.documents[name], values)
