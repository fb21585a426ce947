"""`context.yaml`, its templates and its plain files."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from iris._loading.captures import Captures
from iris._loading.paths import absolute
from iris._loading.validation import parse_document
from iris_disk.private_files import PrivateFiles, real_path
from iris_domain.cleaning import Cleaner
from iris_domain.config.context_file import ContextFile, PlainFile
from iris_domain.config.source import KeyLines
from iris_domain.documents import SourceDocument
from iris_domain.errors import ConfigProblem, IrisConfigError
from iris_domain.secret_files import Exemption
from iris_runtime.context.sections import RenderedContext, render_section


class CapturedContext(NamedTuple):
    file: ContextFile
    keys: KeyLines
    templates: dict[str, SourceDocument]
    files: dict[str, dict[str, str]]
    """Each section's plain texts, by their paths as written."""
    unreadable: list[ConfigProblem]

    def render(self, cleaner: Cleaner) -> RenderedContext:
        texts, problems = {}, list(self.unreadable)
        for name, section in self.file:
            try:
                # Cleaned first, because escaping could hide a secret from the cleaning of the result.
                text = texts[name] = render_section(
                    cleaner.value(section), self.templates.get(name), cleaner.value(self.files.get(name, {}))
                )
            except IrisConfigError as error:
                problems += error.problems
                continue
            if section.max_chars and len(text) > section.max_chars:
                message = f"is {section.max_chars:,}, but the section comes to {len(text):,} characters"
                problems.append(self.keys.problem(f"{name}.max_chars", message))
        if problems:
            raise IrisConfigError(*dict.fromkeys(problems))
        return RenderedContext(**texts)


def capture_context(path: Path, named_in: KeyLines, captures: Captures) -> CapturedContext:
    file, keys = parse_document(
        captures.read_named(path, "context", named_in, "context.path"), ContextFile, is_prose=True
    )
    templates: dict[str, SourceDocument] = {}
    unreadable: list[ConfigProblem] = []
    for name, section in file:
        try:
            if section.template:
                template = absolute(section.template, path.parent)
                templates[name] = captures.read_named(template, "context_template", keys, f"{name}.template")
        except IrisConfigError as error:
            unreadable += error.problems
    return CapturedContext(file, keys, templates, {}, unreadable)


def with_plain_files(
    context: CapturedContext, workspace: Path, exemptions: Sequence[Exemption], captures: Captures
) -> CapturedContext:
    """Read later than the rest, since a host may move the workspace after loading the YAML."""
    private, unreadable = PrivateFiles(workspace, exemptions), list(context.unreadable)
    files: dict[str, dict[str, str]] = {}
    for name, section in context.file:
        for index, plain in enumerate(section.files):
            try:
                if text := _plain_text(plain, workspace, captures, private):
                    files.setdefault(name, {})[plain.path] = text
            except IrisConfigError as error:
                unreadable.append(context.keys.problem(f"{name}.files.{index}", str(error)))
    return context._replace(files=files, unreadable=unreadable)


def _plain_text(plain: PlainFile, workspace: Path, captures: Captures, private: PrivateFiles) -> str:
    path = absolute(plain.path, workspace)
    if not (plain.required or captures.exists(path)):
        return ""
    # A cloned repository or a command may have put anything there.
    if path.is_relative_to(workspace):
        if not (real := real_path(path)).is_relative_to(workspace):
            raise IrisConfigError.at(
                path, f"leads out of the workspace. If you trust it, name {real} itself."
            )
        if private.is_secret(path) or private.is_state(real) or ".git" in real.relative_to(workspace).parts:
            raise IrisConfigError.at(
                path, "is a secret file, or part of .git or of Iris's state, or a link to one"
            )
        if real.is_fifo():
            raise IrisConfigError.at(path, "is a pipe, not a file")
    text = captures.read(path, kind="context_text").require_text()
    return text if text.strip() else ""
