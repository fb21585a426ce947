"""A configuration and its YAML without the values that may be credentials, however short they are."""

import json
import re
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

from iris._process.secrets import is_opaque, url_without_credentials
from iris_domain.cleaning import MASK, Cleaner
from iris_domain.config.agent import AgentConfig
from iris_domain.config.origins import leaves
from iris_domain.config.source import ConfigSource

_YAML_LINE = re.compile("[^\r\n\x85\u2028\u2029]*(?:\r\n|[\r\n\x85\u2028\u2029]|$)")
_URL_KEY = re.compile(r"model\.(?:fallbacks\.\d+\.)?base_url|command\.docker\.endpoint")


def redact_config(config: AgentConfig, cleaner: Cleaner) -> AgentConfig:
    """The copy has no source attached, since that holds the YAML as it was written."""
    redacted = AgentConfig.model_validate(_redact(config.model_dump(mode="json"), ""))
    cleaned: AgentConfig = cleaner.value(redacted)
    return cleaned.with_source(ConfigSource())


def redact_yaml(text: str, source: ConfigSource) -> str:
    """Replaces values by their place, which also finds those that are escaped or folded."""
    starts = [0, *accumulate(map(len, _YAML_LINE.findall(text)))]
    replacements = {
        source.keys.spans[key]: safe
        for key, value in leaves(source.loaded)
        if key in source.keys.spans and (safe := _redact(value, key)) != value
    }
    for (line, column, end_line, end_column), safe in sorted(replacements.items(), reverse=True):
        start, end = starts[line] + column, starts[end_line] + end_column
        anchor = re.match(r"(&\S+ +)?", text[start:end])
        # Line numbers stay right.
        padding = "\n" * (end_line - line) + " " * (end_column if end_line > line else 0)
        text = f"{text[:start]}{anchor[0] if anchor else ''}{json.dumps(safe)}{padding}{text[end:]}"
    return text


def _redact(value: Any, key: str) -> Any:
    if isinstance(value, Mapping):
        return {name: _redact(item, f"{key}.{name}".lstrip(".")) for name, item in value.items()}
    if isinstance(value, list):
        return [_redact(item, f"{key}.{index}") for index, item in enumerate(value)]
    if value and isinstance(value, str) and _URL_KEY.fullmatch(key):
        return url_without_credentials(value)
    return MASK if value and isinstance(value, str) and is_opaque(key) else value
