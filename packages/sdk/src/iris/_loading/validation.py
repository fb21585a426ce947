"""A YAML document to a model, with all of its errors at once."""

from functools import reduce
from operator import getitem
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from iris._loading.problems import explain_errors, key_path
from iris._loading.python_objects import installed_adapters
from iris._loading.yaml_reader import KeyPath, YamlFile, read_yaml
from iris_domain.config.fields import Loading
from iris_domain.config.source import KeyLines
from iris_domain.documents import SourceDocument
from iris_domain.errors import IrisConfigError

Model = TypeVar("Model", bound=BaseModel)


def parse_document(
    document: SourceDocument, model: type[Model], *, is_prose: bool = False
) -> tuple[Model, KeyLines]:
    """With `is_prose`, a number that would print differently, such as `3.10`, stays text everywhere."""
    file = read_yaml(document)
    if is_prose:
        _restore_text(
            file, [path for path, typed in file.typed.items() if path and not _prints_as(file, path, typed)]
        )
    return validated(file, model), file.keys


def validated(file: YamlFile, model: type[Model], *, is_child: bool = False) -> Model:
    if file.data is None:
        required = ", ".join(name for name, field in model.model_fields.items() if field.is_required())
        raise IrisConfigError.at(file.keys.file or "", f"is empty. It needs at least: {required}.", line=1)
    while True:
        try:
            value = model.model_validate(
                file.data, by_name=False, context=Loading(installed_adapters, is_child)
            )
        except ValidationError as error:
            wants_text = [key_path(problem) for problem in error.errors() if problem["type"] == "string_type"]
            if _restore_text(file, wants_text):
                continue
            file.problems += explain_errors(error, model, file.keys)
        if file.problems:
            raise IrisConfigError(
                *sorted(file.problems, key=lambda problem: (problem.file or "", problem.line or 0))
            )
        return value


def _restore_text(file: YamlFile, paths: list[KeyPath]) -> bool:
    """Where `3.10` or `true` was typed, put back what was typed. Returns whether any was."""
    restored = file.typed.keys() & paths
    for path in restored:
        reduce(getitem, path[:-1], file.data)[path[-1]] = file.typed.pop(path)
    return bool(restored)


def _prints_as(file: YamlFile, path: KeyPath, typed: str) -> bool:
    return str(reduce(getitem, path, file.data)).lower() == typed.lower()
