"""An agent that may change its workspace, and a way to see a whole tree."""

import os
import stat
from pathlib import Path

from iris import AgentRunner
from iris.agents import AgentConfig
from iris.testing import ScriptedModel, call


def rewinding_agent(home, *replies, session=None, keys=None, **injected):
    """Each call stands for a new process."""
    declared = {
        "name": "coder",
        "model": "openai/scripted",
        "system": "Code.",
        "tools": {"builtin": ["file.read", "file.write", "file.edit", "exec.command", "human.ask"]},
        "permissions": {"workspace": "workspace", "writes": "allow", "execute": "allow"},
        "session": {"backend": "sqlite", "rewind": True} | (session or {}),
    }
    return AgentRunner.from_config(
        AgentConfig(**declared | (keys or {})),
        config_path=home / "agent.yaml",
        model_client=ScriptedModel(*replies),
        **injected,
    )


def shell(command):
    return call("exec_command", command=command)


def lay_out(root, files):
    root.mkdir(exist_ok=True)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def tree(root):
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in (*folders, *files)):
            mode = path.lstat().st_mode
            content = path.readlink() if stat.S_ISLNK(mode) else stat.S_ISREG(mode) and path.read_bytes()
            found[path.relative_to(root).as_posix()] = (stat.filemode(mode), content)
    return found


def left_alone(report):
    return {one.path: one.reason for one in report.left_alone}
