"""Skills: a catalog in the system text, and `load_skill`, which reads one as it is at that moment."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from iris_domain.config.agent import AgentConfig
from iris_domain.config.fields import Section, Text
from iris_domain.documents import SourceDocument
from iris_domain.errors import IrisConfigError, IrisToolError, nearest
from iris_domain.ports.store import Store
from iris_domain.provenance.configuration import SkillEntry, skill_note
from iris_domain.tools import Capability, ToolContext, ToolResult
from iris_runtime.features.base import Boundaries, Feature, Parts, Resolve
from iris_runtime.tools.builtin import BuiltinSource
from iris_threads import call_user_code

ReadBody = Callable[[Path], SourceDocument]


class Skills(Feature):
    name = "skills"

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self.described_tools = [SkillLoader(parts.skills, parts.read_skill)] if parts.skills else []

    @staticmethod
    def boundaries(config: AgentConfig, resolve: Resolve) -> Boundaries:
        return Boundaries(guarded=(resolve(config.skills.root),) if config.skills else ())

    def system_text(self) -> str:
        skills = [skill.model_dump() for skill in self.parts.skills]
        return self.parts.prompts.render("skill_catalog", skills=skills) if skills else ""


class _Load(Section):
    """Get the instructions of one of the skills that the system text lists."""

    name: Text


class SkillLoader(BuiltinSource[_Load]):
    def __init__(self, catalog: Sequence[SkillEntry], read_body: ReadBody) -> None:
        super().__init__("load_skill", _Load, capabilities=(Capability.READ,), group="skills")
        self._paths, self._read_body = {skill.name: Path(skill.path) for skill in catalog}, read_body

    def for_rerun(self, store: Store) -> Self:
        return self

    async def run(self, given: _Load, context: ToolContext) -> ToolResult:
        if (path := self._paths.get(given.name.strip())) is None:
            hint = (
                f"Did you mean '{match}'?" if (match := nearest(given.name, self._paths)) else "See the list."
            )
            raise IrisToolError(f"There is no skill {given.name[:100]!r}. {hint}")
        try:
            body: SourceDocument = await call_user_code(self._read_body, path)
        except IrisConfigError as error:
            raise IrisToolError(f"The skill can't be loaded now. {error}") from None
        folder = path.parent
        place = folder.relative_to(context.workspace) if folder.is_relative_to(context.workspace) else folder
        # The folder comes first, so that it outlasts any shortening.
        text = f"[Paths in this skill are relative to {place.as_posix()}/]\n\n{body.text}"
        return ToolResult(text=text.rstrip(), adopted=(body,), notes={skill_note(folder): "loaded"})
