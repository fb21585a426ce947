"""Changing values in an agent's YAML, and nothing else in it."""

from collections.abc import Mapping

import yaml
from pydantic import JsonValue

from iris._assembly.redaction import redact_yaml
from iris._loading.agent import parse_agent
from iris._loading.captures import Captures
from iris._loading.yaml_splicing import with_value
from iris_domain.config.origins import leaves
from iris_domain.config.source import ConfigSource
from iris_domain.documents import SourceDocument
from iris_domain.errors import IrisConfigError
from iris_domain.ports.documents import Documents
from iris_domain.revisions import hunks_between


class YamlEditor:
    def __init__(self, documents: Documents) -> None:
        self._documents = documents

    def values(self, document: SourceDocument) -> Mapping[str, JsonValue]:
        return dict(leaves(self._source(document).loaded))

    def edited(self, document: SourceDocument, changes: Mapping[str, JsonValue]) -> str:
        before = self.values(document)
        if not (changes := {key: value for key, value in changes.items() if before.get(key) != value}):
            return document.text or ""
        for key in changes.keys() & self._source(document).variables.keys():
            raise IrisConfigError.at(
                document.original_path, f"takes {key} from a variable, so it can't be edited"
            )
        text = document.require_text()
        try:
            for key, value in changes.items():
                text = with_value(text, key, value)
        except yaml.YAMLError:
            raise IrisConfigError.at(
                document.original_path, "is written in a way that can't be edited"
            ) from None
        text = text.replace("\n", "\r\n") if "\r\n" in (document.text or "") else text
        edited = document.model_copy(update={"text": text})
        # Through an anchor, one edit could change another key too.
        if self.values(edited) != {**before, **changes}:
            raise IrisConfigError.at(document.original_path, "would not hold exactly the values asked for")
        shown = set((self.redacted(edited).text or "").splitlines())
        if any(
            line not in shown
            for hunk in hunks_between(document.text or "", text)
            for line in hunk.after.splitlines()
        ):
            raise IrisConfigError.at(document.original_path, "has a credential on a line that would change")
        return text

    def redacted(self, document: SourceDocument) -> SourceDocument:
        return document.redacted(lambda text: redact_yaml(text, self._source(document).layers[0]))

    def _source(self, document: SourceDocument) -> ConfigSource:
        return parse_agent(document, Captures(self._documents)).source
