"""MCP servers in a chat: their prompts as commands, and their questions at the chat's own prompt."""

import asyncio
import re
from collections.abc import Callable

from iris.exceptions import IrisInputError
from iris.harness import AgentRunner, Elicitation, ElicitationReply, McpPrompt
from iris.message import TextBlock
from iris.tools import ToolContext
from iris_cli.forms import fill_in
from iris_cli.terminal import count, one_line, say

# An apostrophe is part of a word, as in prose.
_WORD = re.compile(r'(?:([^\s="]+)=)?(?:"([^"]*)"|(\S*))\s*')


class OpenForm:
    """While a server's question is open, every line is for it, and none can reach the model."""

    def __init__(self) -> None:
        self.question: str | None = None
        self.on_change: Callable[[], None] = lambda: None
        self._lines: asyncio.Queue[str] = asyncio.Queue()

    async def ask(self, question: Elicitation, context: ToolContext) -> ElicitationReply:
        self._lines = asyncio.Queue()
        try:
            return await fill_in(question, self._read)
        finally:
            self.question = None
            self.on_change()

    def answer(self, line: str) -> None:
        self._lines.put_nowait(line)

    async def _read(self, question: str) -> str:
        self.question = question
        self.on_change()
        return await self._lines.get()


async def prompts_command(runner: AgentRunner) -> None:
    servers = await runner.mcp.list() if runner.describe_configuration().mcp_servers else ()
    for problem in filter(None, (server.problem for server in servers)):
        say(problem, "yellow")
    lines = [
        f"{_usage(prompt)}  {one_line(prompt.description, 200)}".rstrip()
        for server in servers
        for prompt in server.prompts
    ]
    say("\n".join(lines) or "No MCP server of this agent has prompts.")


async def written_by_prompt(runner: AgentRunner, name: str, typed: str) -> str:
    blocks = await runner.mcp.get_prompt(name, prompt_arguments(await runner.mcp.find_prompt(name), typed))
    text = "\n".join(block.text for block in blocks if isinstance(block, TextBlock))
    if images := sum(not isinstance(block, TextBlock) for block in blocks):
        say(f"A chat sends only text, so {count(images, 'image')} of that prompt can't be sent.", "yellow")
    say(f"Sending: {one_line(text, 200)}", "dim")
    return text


def prompt_arguments(prompt: McpPrompt, typed: str) -> dict[str, str]:
    """By name, or in order. Words that are left over go to the last one that was filled in order."""
    names = [argument.name for argument in prompt.arguments]
    words = [word for word in _WORD.finditer(typed.strip()) if word[0]]
    given = {word[1]: word[2] or word[3] or "" for word in words if word[1] in names}
    loose = [word for word in words if word[1] not in names]
    open_names = [name for name in names if name not in given]
    if loose and not open_names:
        raise IrisInputError(f"That is more than it takes: {_usage(prompt)}")
    for name in open_names[: len(loose)]:
        taken, loose = (loose, []) if name == open_names[-1] else (loose[:1], loose[1:])
        is_quoted = len(taken) == 1 and taken[0][0].startswith('"') and taken[0][2] is not None
        given[name] = taken[0][2] if is_quoted else "".join(word[0] for word in taken).strip()
    return given


def _usage(prompt: McpPrompt) -> str:
    arguments = (one.name if one.required else f"[{one.name}]" for one in prompt.arguments)
    return " ".join((f"/{prompt.name}", *arguments))
