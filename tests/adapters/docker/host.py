"""A host in a process of its own: `host.py ENDPOINT IMAGE WORKSPACE SCRIPT [UID]`.

It runs the script, prints a report, and closes when its input ends.
"""

import asyncio
import json
import os
import sys
import time
from pathlib import Path

from iris_docker import DockerCommandEnv
from iris_domain.config.access import DockerConfig
from iris_domain.ports.commands import Command


def peak_megabytes():
    # Unlike ru_maxrss, this is not inherited from the parent.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def count(_, data):
    global printed
    if not printed:
        # Whatever reads ahead without bound fills up now.
        time.sleep(1 if len(data) > 1000 else 0)
    printed += len(data)


async def main(endpoint, image, workspace, script, user=None):
    def new_env():
        root, config = Path(workspace), DockerConfig(endpoint=endpoint, image=image)
        hidden = [root / ".iris/session.db-wal", root / ".env"]
        return DockerCommandEnv(
            config,
            root,
            read_only=False,
            hidden=hidden,
            guarded=[],
        )

    if user:
        # Loads all the code first, which the other user may not be able to read.
        await (env := new_env()).run(Command(script="true"), count)
        await env.aclose()
        Path(workspace, ".iris").rmdir()
        os.chown(workspace, int(user), int(user))
        os.setgroups([Path(endpoint.removeprefix("unix://")).stat().st_gid])
        os.setgid(int(user))
        os.setuid(int(user))
    await (env := new_env()).aprepare()
    before = peak_megabytes()
    code = await env.run(Command(script=script), count)
    print(json.dumps({"code": code, "printed": printed, "megabytes": peak_megabytes() - before}), flush=True)
    sys.stdin.read()
    await env.aclose()


printed = 0
asyncio.run(main(*sys.argv[1:]))
