"""The named prompt templates: Iris's own, and the files under `prompts.root` that replace them."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

from iris_domain.documents import SourceDocument
from iris_domain.errors import ConfigProblem, IrisConfigError
from iris_domain.ports.documents import Documents
from iris_runtime.context.templates import PACKAGED_PROMPTS, PromptSet, compile_template

_OVERRIDE = "prompt"


def read_prompts(documents: Documents, root: Path) -> PromptSet:
    prompts = dict(_packaged())
    for path in documents.list(root):
        # Editors and macOS leave hidden copies beside a file.
        if path.suffix.lower() == ".j2" and not path.name.startswith("."):
            name = path.stem.lower()
            prompts[name] = documents.read(path, kind=_OVERRIDE if name in _packaged() else "unused_prompt")
    return PromptSet(prompts)


def syntax_problems(prompts: PromptSet) -> Iterator[ConfigProblem]:
    """A template that could not be decoded fails only when it is used."""
    for document in prompts.documents.values():
        try:
            if document.kind == _OVERRIDE and document.text is not None:
                document.derived(compile_template)
        except IrisConfigError as error:
            yield from error.problems


@cache
def _packaged() -> dict[str, SourceDocument]:
    """They are part of Iris, as its code is. Their paths don't depend on where it is installed."""
    return {
        path.stem: SourceDocument.from_bytes(
            path.read_bytes(), path=PurePosixPath("<iris>", path.name), kind="packaged_prompt"
        )
        for path in sorted(PACKAGED_PROMPTS.glob("*.j2"))
    }
