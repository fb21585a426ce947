"""Steps of a run and of an undo, which can be taken in a process that is killed."""

import asyncio
import os
import signal
import sys

from iris.harness import Answer
from support.agents import answer
from support.command_line import FORKS
from support.rewinding import rewinding_agent


def open_agent(home, *replies):
    def act(script: str, then_die: bool = False):
        os.system(f"cd {home}/workspace && ({script}) 2> /dev/null")
        if then_die:
            os.kill(os.getpid(), signal.SIGKILL)

    return rewinding_agent(home, *replies, tools=[act])


async def go_on(home, replies):
    async with open_agent(home, *replies) as runner:
        if not await runner.list_runs():
            await runner.start("Go.", run_id="r", session_id="s")
        elif (result := await runner.get_result("r")).pending_interaction:
            await answer(runner, result, Answer("Go on."))
        else:
            await runner.recover("r", on_unknown="report")


async def undo(home, dies_at=None):
    """It may die just before it touches the workspace for the n-th time."""
    touches = iter(range(1000))

    def watch(event, arguments):
        is_a_change = event in ("os.rename", "os.remove", "os.rmdir", "os.chmod", "os.mkdir", "os.symlink")
        if is_a_change and f"{home}/workspace/" in str(arguments) and next(touches) == dies_at:
            os.kill(os.getpid(), signal.SIGKILL)

    if dies_at is not None:
        sys.addaudithook(watch)
    async with open_agent(home) as runner:
        return await runner.undo("r")


async def in_a_process(work, *arguments):
    process = FORKS.Process(target=_run, args=(work, *arguments))
    process.start()
    await asyncio.to_thread(process.join, 120)
    return process.exitcode


def _run(work, *arguments):
    asyncio.run(work(*arguments))
