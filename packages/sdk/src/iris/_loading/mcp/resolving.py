"""One declared server to one that can be connected to."""

import os
import re
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from iris._loading.mcp.expansion import Expander
from iris._loading.mcp.servers import Declaration
from iris._loading.paths import absolute
from iris._process.credential_signs import is_variable_name
from iris._process.variables import read_dotenv
from iris_domain.config.fields import HttpUrl
from iris_domain.config.mcp_file import McpEntry, McpOAuth, McpServer
from iris_domain.config.tools import McpOverride
from iris_domain.errors import ConfigProblem, IrisConfigError
from iris_domain.ports.documents import Documents

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_USER_IN_URL = re.compile(r"\w+://[^/?#]*@")
_URL: TypeAdapter[str] = TypeAdapter(HttpUrl)


class ServerResolver:
    """Resolves one server. What is wrong with the file is raised; what this machine lacks is an obstacle."""

    def __init__(self, declared: Declaration, expander: Expander, base: Path, documents: Documents) -> None:
        self._declared, self._expander, self._base, self._documents = declared, expander, base, documents
        self._problems: list[ConfigProblem] = []
        self._obstacles: list[ConfigProblem] = []

    def env_file(self) -> Path | None:
        """Known even for a server that is switched off."""
        written = self._declared.get("envFile")
        if not isinstance(written, str) or "\0" in written:
            return None
        expansion = self._expander.expand(written)
        return None if expansion.unset or expansion.editor_only else absolute(expansion.text, self._base)

    def resolve(self, override: McpOverride) -> McpServer | None:
        """`None` for a server that is switched off."""
        if self._declared.switched_off:
            return None
        entry = self._declared.entry()
        if entry.disabled or not entry.enabled:
            return None
        is_local = entry.type == "stdio" or entry.url is None
        fields = self._local(entry) if is_local else self._remote(entry)
        if self._problems:
            raise IrisConfigError(*self._problems)
        if entry.startup_timeout_ms:
            fields["startup_timeout_sec"] = entry.startup_timeout_ms / 1000
        fields |= entry.model_dump(
            include={"enabled_tools", "disabled_tools", *McpOverride.model_fields}, exclude_none=True
        )
        fields |= override.model_dump(exclude_none=True)
        return McpServer(name=self._declared.name, obstacles=tuple(self._obstacles), **fields)

    def _local(self, entry: McpEntry) -> dict[str, Any]:
        env: dict[str, str | None] = {name: self._expander.variable(name) for name in entry.env_vars}
        env |= self._from_env_file(entry)
        env |= {name: value and self._expand(f"env.{name}", value) for name, value in entry.env.items()}
        return {
            "command": _with_home(self._expand("command", entry.command or "")),
            "args": [_with_home(self._expand(f"args.{index}", arg)) for index, arg in enumerate(entry.args)],
            "cwd": absolute(self._expand("cwd", entry.cwd or "."), self._base),
            "env": {name: value for name, value in env.items() if value is not None},
        }

    def _from_env_file(self, entry: McpEntry) -> dict[str, str]:
        self._expand("envFile", entry.env_file or "")
        if (path := self.env_file()) is None:
            return {}
        try:
            document = self._documents.read(path, kind="dotenv")
        except IrisConfigError as error:
            # It holds keys, so a checkout often lacks it.
            self._obstacles.append(self._declared.problem("envFile", str(error)))
            return {}
        try:
            variables = read_dotenv(document)
        except IrisConfigError as error:
            self._problems += error.problems
            return {}
        return {variable.origin.variable or name: variable.value for name, variable in variables.items()}

    def _remote(self, entry: McpEntry) -> dict[str, Any]:
        url = self._expand("url", entry.url or "").strip()
        if not self._problems and not self._obstacles:
            try:
                _URL.validate_python(url)
            except ValidationError:
                self._problems.append(self._declared.problem("url", "must be an http:// or https:// address"))
        headers = self._headers(entry)
        has_own_login = "authorization" in map(str.lower, headers) or _USER_IN_URL.match(url)
        return {
            "transport": "sse" if entry.type == "sse" else "http",
            "url": url,
            "headers": headers,
            "oauth": None if has_own_login or not entry.oauth.enabled else self._oauth(entry),
        }

    def _oauth(self, entry: McpEntry) -> McpOAuth:
        oauth = entry.oauth
        texts = {key: self._expand(f"oauth.{key}", text) for key, text in oauth if isinstance(text, str)}
        if oauth.grant == "client_credentials" and not (oauth.client_secret or oauth.private_key):
            self._problems.append(
                self._declared.problem("oauth.grant", "needs a client_secret or a private_key")
            )
        if (oauth.client_secret or oauth.private_key) and not oauth.client_id:
            self._problems.append(self._declared.problem("oauth", "needs a client_id"))
        return oauth.model_copy(update=texts)

    def _headers(self, entry: McpEntry) -> dict[str, str]:
        given = [
            (key := f"{table}.{name}", name, self._expand(key, value))
            for table, headers in (("headers", entry.headers), ("http_headers", entry.http_headers))
            for name, value in headers.items()
        ]
        for name, variable in entry.env_http_headers.items():
            if value := self._expander.variable(variable):
                given.append((f"env_http_headers.{name}", name, value))
        if entry.bearer_token_env_var:
            given += self._bearer_header(entry.bearer_token_env_var)
        for key, name, value in given:
            if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.strip().isprintable()):
                self._problems.append(
                    self._declared.problem(key, "is not a header of one line of ASCII text")
                )
        return dict({name.lower(): (name, value.strip()) for _, name, value in given}.values())

    def _bearer_header(self, variable: str) -> list[tuple[str, str, str]]:
        key = "bearer_token_env_var"
        if token := self._expander.variable(variable):
            return [(key, "Authorization", f"Bearer {token}")]
        # Anything else may be the token itself, and so is not quoted.
        if is_variable_name(variable):
            self._unset(key, variable)
        else:
            self._problems.append(self._declared.problem(key, "must be a variable's name, not the token"))
        return []

    def _expand(self, key: str, text: str) -> str:
        expansion = self._expander.expand(text)
        for name in list(dict.fromkeys(expansion.unset))[:10]:
            self._unset(key, name)
        for kind in dict.fromkeys(expansion.editor_only):
            message = (
                f"uses ${{{kind}:...}}, which only VS Code can fill in. "
                "Use ${env:NAME} and set that variable, or disable this server."
            )
            self._obstacles.append(self._declared.problem(key, message))
        return expansion.text

    def _unset(self, key: str, variable: str) -> None:
        self._obstacles.append(
            self._declared.problem(key, f"needs the variable {variable}, which is not set")
        )


def _with_home(text: str) -> str:
    return os.path.expanduser(text) if text.startswith("~/") or text == "~" else text  # noqa: PTH111
