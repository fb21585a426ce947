"""Folders in the Agent Skills format: a `SKILL.md` whose front matter has a name and a description."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from iris._loading.problems import MAX_PROBLEMS
from iris._loading.yaml_reader import read_yaml
from iris_domain.cleaning import Cleaner
from iris_domain.config.features import SkillsConfig
from iris_domain.config.source import KeyLines
from iris_domain.documents import SourceDocument
from iris_domain.errors import ConfigProblem, IrisConfigError, nearest
from iris_domain.ports.documents import Documents
from iris_domain.provenance.configuration import SkillEntry

MAX_NAME_CHARS, MAX_DESCRIPTION_CHARS = 64, 1024
_FENCE = re.compile(r"^---+[^\S\n]*+$", re.MULTILINE)
_LOOSE_FIELD = re.compile(
    r"^(name|description)[^\S\n]*+[:：](.*+(?:\n++[^\S\n].*+)*+)", re.MULTILINE | re.IGNORECASE
)
_COMMENT_LINE = re.compile(r"\n[^\S\n]++#.*+")
_QUOTED = re.compile(r"""(['"])((?:(?!\1).)*+)\1""", re.DOTALL)


class SkillCatalog(NamedTuple):
    entries: tuple[SkillEntry, ...] = ()
    skipped: tuple[str, ...] = ()

    def shortened(self, cleaner: Cleaner) -> "SkillCatalog":
        """A step of its own, since the secrets are known only once all of an agent's files are read."""
        entries = (
            entry.model_copy(update={"description": cleaner.text(entry.description)[:MAX_DESCRIPTION_CHARS]})
            for entry in self.entries
        )
        return self._replace(entries=tuple(entries))


def discover_skills(config: SkillsConfig, root: Path, documents: Documents, keys: KeyLines) -> SkillCatalog:
    entries: dict[str, SkillEntry] = {}
    skipped: dict[str, str] = {}
    for folder in (folder for folder in documents.list(root) if not folder.name.startswith(".")):
        try:
            if entry := _read_entry(folder, documents):
                if first := entries.get(entry.name):
                    raise IrisConfigError.at(entry.path, f"has the same name as {first.path}")
                entries[entry.name] = entry
        except IrisConfigError as error:
            skipped[folder.name] = f"A skill was skipped. {error}"
    if problems := list(islice(_missing(config, root, entries, skipped, keys), MAX_PROBLEMS)):
        raise IrisConfigError(*problems)
    return SkillCatalog(tuple(entries.values()), tuple(skipped.values()))


def read_skill_body(documents: Documents, path: Path) -> SourceDocument:
    document = documents.read(path, kind="skill")
    body = _split(document)[1].strip("\n")
    return SourceDocument(**document.model_dump(exclude={"text", "revision"}), text=body)


def _read_entry(folder: Path, documents: Documents) -> SkillEntry | None:
    if not (files := documents.list(folder)):
        return None
    if (path := next((file for file in files if file.name.lower() == "skill.md"), None)) is None:
        raise IrisConfigError.at(folder, "has no SKILL.md")
    document = documents.read(path, kind="skill")
    fields = _fields(document, _split(document)[0])
    name, description = (" ".join(fields.get(key, "").split()) for key in ("name", "description"))
    if not name or not description:
        raise IrisConfigError.at(path, f"has no {'description' if name else 'name'} in its front matter")
    if len(name) > MAX_NAME_CHARS:
        raise IrisConfigError.at(path, f"has a name of over {MAX_NAME_CHARS} characters")
    return SkillEntry(name=name, description=description, path=document.original_path)


def _split(document: SourceDocument) -> tuple[str, str]:
    parts = _FENCE.split(document.require_text(), 2)
    if len(parts) < 3 or parts[0].strip():
        raise IrisConfigError.at(document.original_path, "must begin with front matter between two --- lines")
    return parts[1], parts[2]


def _fields(document: SourceDocument, front_matter: str) -> dict[str, str]:
    try:
        file = read_yaml(document.model_copy(update={"text": front_matter}))
    except IrisConfigError:
        return _loose_fields(front_matter)
    if file.problems:
        raise IrisConfigError(*file.problems)
    if not isinstance(file.data, dict):
        return _loose_fields(front_matter)
    texts = {
        key.lower(): "" if value is None else file.typed.get((key,), value)
        for key, value in file.data.items()
    }
    fields = _loose_fields(front_matter) | {key: text for key, text in texts.items() if isinstance(text, str)}
    return fields | {"description": _with_its_hashes(fields.get("description", ""), front_matter)}


def _with_its_hashes(description: str, front_matter: str) -> str:
    """To YAML, the end of `Post in the #orders channel` is a comment. A `#` after quotes is one."""
    values = (value for key, value in _LOOSE_FIELD.findall(front_matter) if key.lower() == "description")
    written, read = (
        " ".join(text.split()) for text in (_COMMENT_LINE.sub("", next(values, "")), description)
    )
    was_cut = written.startswith(f"{read} #") if read else re.match(r"#[^\s#]", written)
    return written if was_cut else description


def _loose_fields(front_matter: str) -> dict[str, str]:
    """People write `description: Use when: ...`, which isn't YAML, and other tools take it."""
    fields = {}
    for key, value in _LOOSE_FIELD.findall(front_matter):
        text = re.sub(r"^[>|][-+]?(\s|$)", "", value.strip())
        fields[key.lower()] = quoted[2] if (quoted := _QUOTED.fullmatch(text)) else text
    return fields


def _missing(
    config: SkillsConfig, root: Path, entries: dict[str, SkillEntry], skipped: dict[str, str], keys: KeyLines
) -> Iterator[ConfigProblem]:
    for index, name in enumerate(config.require):
        if name not in entries:
            message = skipped.get(name) or f"there is no skill '{name}' in {root}"
            yield keys.problem(f"skills.require.{index}", message, nearest(name, entries))
