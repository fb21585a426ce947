"""Where each program keeps its servers in a file, and what it calls their keys."""

from typing import Any

from iris_domain.config.fields import folded
from iris_domain.config.mcp_file import McpEntry, McpOAuth

Table = tuple[str, ...]

SERVER_TABLES = ("mcpServers", "servers", "mcp_servers", "mcp")
_KEYS = {folded(name): field.alias or name for name, field in McpEntry.model_fields.items()} | {
    "environment": "env",  # opencode
    "serverurl": "url",  # Windsurf
    "httpurl": "url",  # Gemini CLI
    "auth": "oauth",  # Cursor
}
_OAUTH_KEYS = {folded(name): name for name in McpOAuth.model_fields} | {
    "scope": "scopes",
    "granttype": "grant",
}
_TYPES = {"local": "stdio", "remote": "http"}


def own_key(written: str) -> str:
    """Iris's spelling of a server's key. It ignores unknown ones, so `disabledTools` must not be one."""
    return _KEYS.get(folded(written), written)


def server_tables(data: Any) -> dict[Table, Any]:
    """By their places in the file. A plugin's file has its servers at the top."""
    if not isinstance(data, dict):
        return {}
    found: dict[Table, Any] = {}
    for name, value in data.items():
        if name == "mcp" and isinstance(value, dict) and _is_vs_codes(value):
            found["mcp", "servers"] = value.get("servers")
        elif name in (*SERVER_TABLES, "mcp.servers") and not _is_server(value):
            found[name,] = value
    # Codex and VS Code keep other things under `mcp` too.
    if len(found) > 1 and not any(map(_is_server, _values(found.get(("mcp",))))):
        found.pop(("mcp",), None)
    if not found and any(map(_is_server, data.values())):
        found[()] = {name: value for name, value in data.items() if isinstance(value, dict)}
    return found


def in_own_terms(entry: dict[str, Any]) -> dict[str, Any]:
    """An entry whose keys are Iris's, with the values that other programs write in another form."""
    entry = dict(entry)
    if isinstance(kind := entry.get("type"), str):
        entry["type"] = _TYPES.get(folded(kind), kind)
    command, args = entry.get("command"), entry.get("args") or []
    if isinstance(command, list) and command and isinstance(args, list):
        entry["command"], entry["args"] = command[0], [*command[1:], *args]
    if isinstance(oauth := entry.get("oauth"), dict):
        entry["oauth"] = {_OAUTH_KEYS.get(folded(key), key): value for key, value in oauth.items()}
    else:
        entry["oauth"] = {"enabled": oauth is not False}
    return entry


def _is_vs_codes(mcp: dict[str, Any]) -> bool:
    return any(key in mcp and not _is_server(mcp[key]) for key in ("servers", "inputs"))


def _is_server(value: Any) -> bool:
    keys = value.items() if isinstance(value, dict) else ()
    return any(own_key(key) in ("command", "url") and isinstance(given, str | list) for key, given in keys)


def _values(table: Any) -> list[Any]:
    return list(table.values()) if isinstance(table, dict) else []
