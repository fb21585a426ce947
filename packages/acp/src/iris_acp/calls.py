"""Tool calls, as an editor shows them."""

import json
from pathlib import Path
from typing import Any, Literal

from acp import schema

from iris.harness import PendingInteraction
from iris.message import ToolCall, ToolMessage
from iris_hosting.text import fenced, inert

_Kind = Literal["read", "edit", "search", "execute", "think", "fetch", "other"]
_KINDS: dict[str, _Kind] = {
    **dict.fromkeys(("read_file", "publish_artifact", "load_skill", "context_read", "memory_fetch"), "read"),
    **dict.fromkeys(
        ("list_files", "grep_search", "memory_search", "context_search", "tool_search"), "search"
    ),
    **dict.fromkeys(("write_file", "edit_file"), "edit"),
    **dict.fromkeys(("exec_command", "run_python"), "execute"),
    **dict.fromkeys(("web_search", "web_fetch"), "fetch"),
    "write_todos": "think",
}
_TITLE_CHARS = 200


def started(call: ToolCall, workspace: Path) -> schema.ToolCallStart:
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        arguments = None
    fields = _described(call.name, arguments if isinstance(arguments, dict) else {}, workspace)
    return schema.ToolCallStart(tool_call_id=call.call_id, status="pending", **fields)


def finished(result: ToolMessage) -> schema.ToolCallProgress:
    # New content would replace an edit's diff.
    keeps_diff = _KINDS.get(result.tool_name) == "edit" and not result.is_error
    return schema.ToolCallProgress(
        tool_call_id=result.call_id,
        status="failed" if result.is_error else "completed",
        content=None if keeps_diff else [literal(result.text)],
    )


def to_approve(asked: PendingInteraction, workspace: Path) -> schema.ToolCallUpdate:
    """Whole, since what is approved must be what was seen."""
    fields = _described(asked.tool_name, asked.arguments, workspace)
    # The arguments don't say what a file that is replaced holds now.
    is_diff_whole = asked.tool_name == "edit_file" or asked.preview.startswith("--- /dev/null")
    preview = asked.preview or json.dumps(asked.arguments, ensure_ascii=False, indent=2)
    shown = fields["content"] if is_diff_whole and fields["content"] else [literal(preview)]
    call_id = asked.interaction_id if asked.subagent_run_id else asked.call_id
    fields["content"] = [*shown, literal(asked.prompt)]
    return schema.ToolCallUpdate(tool_call_id=call_id, **fields)


def literal(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=fenced(inert(text))))


def _described(name: str, arguments: dict[str, Any], workspace: Path) -> dict[str, Any]:
    texts, kind = (
        {key: value for key, value in arguments.items() if isinstance(value, str)},
        _KINDS.get(name, "other"),
    )
    subject = next(
        (texts[key] for key in ("command", "file_path", "pattern", "query", "path") if key in texts), ""
    )
    title = " ".join(inert(f"{name} {subject}").split())
    named = texts.get("file_path") or texts.get("path") if kind in ("read", "edit", "search") else None
    path, new = str(workspace / named) if named else None, texts.get("new_string", texts.get("content"))
    is_edit = kind == "edit" and path and new is not None
    return {
        "title": title if len(title) <= _TITLE_CHARS else f"{title[:_TITLE_CHARS]}…",
        "kind": kind,
        "raw_input": arguments,
        "locations": [schema.ToolCallLocation(path=path)] if path else [],
        "content": [
            schema.FileEditToolCallContent(
                path=path or "", old_text=texts.get("old_string"), new_text=new or ""
            )
        ]
        if is_edit
        else [],
    }
