"""Real agents for tests: a YAML file, a workspace, SQLite, and a loopback model."""

import asyncio
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta

import yaml

from iris.harness import AgentRunner
from iris.message import ToolMessage

FILE_TOOLS = ["file.read", "file.list", "file.grep", "file.write", "file.edit", "file.publish"]


class FastClock:
    """Sleeping takes no time, but moves the time on."""

    def __init__(self):
        self.skipped = timedelta()

    def now(self):
        return datetime.now(UTC) + self.skipped

    async def sleep(self, seconds):
        self.skipped += timedelta(seconds=seconds)
        await asyncio.sleep(0)


class Agents(AsyncExitStack):
    def __init__(self, folder, server):
        super().__init__()
        self.folder, self.server, self.api_style = folder, server, "responses"
        self.workspace, self.path = folder / "workspace", folder / "agent.yaml"
        self.database = folder / ".iris" / "session.db"
        self.backend = "sqlite"
        self.workspace.mkdir(exist_ok=True)

    def declare(self, *, model=None, permissions=None, **keys):
        address = {
            "provider": "openai",
            "name": "test",
            "base_url": self.server.url,
            "api_style": self.api_style,
        }
        declared = {
            "name": "tester",
            "model": address | (model or {}),
            "system": None if "context" in keys else "Be brief.",
            "permissions": {"workspace": "workspace"} | (permissions or {}),
            "session": {"backend": self.backend},
        }
        self.path.write_text(yaml.safe_dump(declared | keys, allow_unicode=True, sort_keys=False), "utf-8")
        return self.path

    def runner(self, *replies, **injected):
        """Over the YAML that was last declared. Each call stands for a new process."""
        if not self.path.exists():
            self.declare()
        self.server.add(*replies)
        runner = AgentRunner.from_config_path(self.path, **injected)
        self.push_async_callback(runner.aclose)
        return runner


async def tool_results(runner, result):
    messages = await runner.get_messages(result.run.session_id)
    return [message for message in messages if isinstance(message, ToolMessage)]


async def event_kinds(runner, run_id):
    return [event.kind for event in await runner.list_events(run_id)]


async def never(_request=None):
    await asyncio.Event().wait()


async def until(condition):
    """The limit only keeps a broken test from hanging."""
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.005)


async def answer(runner, waiting, response, which=0, **options):
    asked = waiting.pending_interactions[which].interaction_id
    return await runner.resume(waiting.run.run_id, interaction_id=asked, response=response, **options)
