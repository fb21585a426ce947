"""A skill is found or skipped, the same however it was saved, and what YAML wrote is read back."""

from pathlib import Path

import yaml
from spelling import spell

from iris._loading.skills import SkillCatalog, discover_skills, read_skill_body
from iris_domain.cleaning import NO_SECRETS
from iris_domain.config.features import SkillsConfig
from iris_domain.config.source import KeyLines
from iris_domain.documents import SourceDocument

WORDS = (
    *("\n---\n", "\nname: ", "\ndescription: ", "\n  ", "\n- ", ": ", " #", ">-\n  ", "|\n  ", "&a ", "*a"),
    *("\n<<: ", "!!str ", "!!int ", "! ", "\n? ", "\n...\n", "null", "true", "3.10", '"\\ud800"', '"\\0"'),
    *("\n%YAML 1.1", "{a: ", "[", "]", "}", "\nmetadata:\n  "),
)
FILE = Path("/skills/one/SKILL.md")


class OneSkill:
    def __init__(self, data: bytes) -> None:
        self._data = data

    def list(self, folder: Path) -> list[Path]:
        return [FILE if folder == FILE.parent else FILE.parent]

    def read(self, path: Path, *, kind: str) -> SourceDocument:
        return SourceDocument.from_bytes(self._data, path=path, kind=kind)


def found(data: bytes) -> tuple[SkillCatalog, str | None]:
    files = OneSkill(data)
    catalog = discover_skills(SkillsConfig(), FILE.parents[1], files, KeyLines("agent.yaml", {}, {}))
    catalog = catalog.shortened(NO_SECRETS)
    assert len(catalog.entries) + len(catalog.skipped) == 1
    for entry in catalog.entries:
        assert 0 < len(entry.name) <= 64 and 0 < len(entry.description) <= 1024
        entry.model_dump_json()
    return catalog, read_skill_body(files, FILE).text if catalog.entries else None


def check(data: bytes) -> None:
    found(data)
    said = spell(data, WORDS).replace("\r", "\n")
    for text in (f"---\n{said}\n---\nBody", f"---\nname: a\ndescription: {said}\n---\nBody"):
        assert found(text.encode()) == found(text.replace("\n", "\r\n").encode("utf-16")), text
    if (description := " ".join(said.split())) and len(description) <= 1024:
        style = (None, '"', "'", "|", ">")[len(data) % 5]
        front = yaml.safe_dump({"description": said}, default_style=style)
        catalog, body = found(f"---\nname: a\n{front}---\nBody\n---\nMore".encode())
        assert [entry.description for entry in catalog.entries] == [description], (front, catalog)
        assert body == "Body\n---\nMore", front
