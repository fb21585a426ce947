"""Reading test cases."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from iris._loading.agent_files import collecting
from iris._loading.paths import absolute
from iris._loading.validation import parse_document
from iris_documents import FileDocuments
from iris_domain.cases import Case, CaseCall, CaseFile, Turn
from iris_domain.config.source import KeyLines
from iris_domain.errors import ConfigProblem, IrisConfigError

SUFFIXES = (".yaml", ".yml")


def load_cases(*paths: str | os.PathLike[str]) -> list[Case]:
    """From files, and from every YAML file under folders. An `IrisConfigError` has all their problems."""
    cases, problems = dict[Path, Case](), list[ConfigProblem]()
    if not paths:
        raise IrisConfigError("Name a case's file, or a folder of them.")
    for given in map(absolute, paths):
        with collecting(problems):
            for name, file in _files(given).items():
                with collecting(problems):
                    cases[file] = _read(name, file)
    if problems:
        raise IrisConfigError(*problems)
    return list(cases.values())


def _files(given: Path) -> dict[str, Path]:
    if not given.is_dir():
        return {given.stem: given}
    found = sorted(file.relative_to(given) for file in given.rglob("*") if file.suffix.lower() in SUFFIXES)
    shown = [file for file in found if not any(part.startswith(".") for part in file.parts)]
    if not shown:
        raise IrisConfigError.at(given, "holds no case. Make one with iris test --add RUN_ID.")
    stems = [file.with_suffix("") for file in shown]
    return {
        (file if stems.count(stem) > 1 else stem).as_posix(): given / file
        for file, stem in zip(shown, stems, strict=True)
    }


def _read(name: str, file: Path) -> Case:
    declared, keys = parse_document(FileDocuments().read(file, kind="case"), CaseFile)
    images = {named: _image(file.parent, named, keys, key) for key, named in _images(declared.turns, "turns")}
    return Case(name, declared, keys, images)


def _images(holders: Sequence[Turn | CaseCall], key: str) -> Iterator[tuple[str, str]]:
    for index, holder in enumerate(holders):
        yield from ((f"{key}.{index}.images.{at}", named) for at, named in enumerate(holder.images))
        yield from _images(holder.calls or (), f"{key}.{index}.calls")


def _image(folder: Path, named: str, keys: KeyLines, key: str) -> bytes:
    try:
        return absolute(named, folder).read_bytes()
    except OSError as error:
        raise IrisConfigError(keys.problem(key, f"can't be read: {error.strerror}")) from None
