"""Whether a template that a model wrote can take the place of another."""

from typing import Any

from iris_domain.documents import SourceDocument
from iris_domain.errors import IrisConfigError
from iris_runtime.context.templates import compile_template, render_template

# Every other variable is text.
_SAMPLES: dict[str, Any] = {
    "candidates": ["text"],
    "overviews": ["text"],
    "todos": ["text"],
    "skills": [{"name": "a", "description": "text", "path": "a"}],
    "schema": {"type": "object"},
    "can_read_back": True,
    **dict.fromkeys(("count", "limit", "max_chars", "max_rounds", "max_words", "rounds"), 1),
}


def check_replacement(current: SourceDocument, text: str) -> None:
    from jinja2 import meta, nodes

    proposed = SourceDocument(**current.model_dump(exclude={"text", "revision"}), text=text)
    environment = compile_template(proposed).environment
    old, new = (environment.parse(document.require_text()) for document in (current, proposed))
    names = meta.find_undeclared_variables(old)
    if meta.find_undeclared_variables(new) != names:
        raise IrisConfigError.at(
            current.original_path, f"must use these variables, and no other: {sorted(names)}"
        )
    # A template has no time limit, so it gets no way to make a long loop.
    if new.find(nodes.Call) or any(loop.find(nodes.For) for loop in new.find_all(nodes.For)):
        raise IrisConfigError.at(current.original_path, "may call no function and nest no loop")
    if not render_template(proposed, {name: _SAMPLES.get(name, "text") for name in names}):
        raise IrisConfigError.at(current.original_path, "gives no text")
