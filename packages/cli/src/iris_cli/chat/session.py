"""What each typed line means. The terminal and the pipe share it."""

import asyncio
import re
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from iris.exceptions import IrisError, IrisNotFoundError
from iris.harness import (
    AgentRunner,
    ElicitationHandler,
    InputUndelivered,
    MaintenanceCoordinator,
    PendingInteraction,
    Run,
    RunLimits,
    RunQueued,
    RunResult,
    RunStarted,
    SessionManager,
    SubagentStarted,
    ToolClaimed,
    ToolFinished,
    Usage,
)
from iris.message import Message
from iris_cli.approvals import NOBODY_TO_ASK, Grants, Response, as_key, question_for, show_pending, understand
from iris_cli.chat.attachments import mentioned_files
from iris_cli.chat.earlier import resume_command
from iris_cli.chat.gauge import Gauge
from iris_cli.chat.mcp import prompts_command, written_by_prompt
from iris_cli.chat.questions import Question
from iris_cli.chat.rewinding import diff_command, redo_command, say_what_changed, undo_command
from iris_cli.chat.shell import run_shell_command
from iris_cli.chat.slash_commands import goal_command, model_command, permissions_command, todo_command
from iris_cli.driving import say_how_to_resume
from iris_cli.exits import Status, report_failure
from iris_cli.opening import AgentChoice, is_durable
from iris_cli.terminal import count, one_line, say
from iris_cli.views.live_run import describe_goal, describe_relief, describe_usage, status_of

T = TypeVar("T")

COMMANDS = {
    "/follow-up": "Send the text after it once this run has ended.",
    "/retry": "Go on from where the last run failed or ran out of budget.",
    "/diff": "Show what the last run changed in the workspace. Or: RUN_ID.",
    "/undo": "Take that back. Again, and it goes one run further. Or: RUN_ID, --force.",
    "/redo": "Take back an undo. Or: RUN_ID.",
    "/new": "Start a new conversation.",
    "/resume": "Choose an earlier conversation. Or: words of its title, or its id.",
    "/model": "Show the model. Or: PROVIDER/NAME, for the runs from now on.",
    "/compact": "Summarise the earlier messages now.",
    "/todo": "Show the checklist.",
    "/goal": "Show the goal. Or: TEXT, edit TEXT, pause, resume, complete, clear.",
    "/permissions": "List what is always approved. Or: withdraw NUMBER, withdraw all.",
    "/prompts": "List the MCP servers' prompts. Each is a command.",
    "/usage": "Show the tokens and the money that this conversation has used.",
    "/help": "Show this.",
    "/exit": "Leave. So does Ctrl-D.",
}
_KEYS = (
    "@FILE sends a file with the message, and Tab completes it. !COMMAND runs in your own shell.\n"
    "Type during a run to steer it. Ctrl-C cancels the run. Alt-Enter adds a line."
)
_AT_WORK = "A run is at work. Wait for it, or cancel it with Ctrl-C."
_COMMAND = re.compile(r"(/mcp__[\w-]+|/[a-z-]+)(?:\s+(.*))?", re.DOTALL)
_RECOVERY_CHOICES = {"c": "report", "continue": "report", "r": "retry", "retry": "retry"}


@dataclass(frozen=True)
class ChatOptions:
    agent: AgentChoice
    session_id: str | None
    limits: RunLimits
    memory_namespace: str | None
    rejects: bool
    """Declines every approval and question, and asks nobody."""


class ChatSession:
    _manager: SessionManager
    _gauge: Gauge
    """Both from `begin` on."""

    def __init__(
        self,
        options: ChatOptions,
        show: Callable[[object], None],
        asker: ElicitationHandler | None,
        on_opening: Callable[[list[Message]], None] | None = None,
    ) -> None:
        """Only a terminal has an `on_opening`. `!` and `@` need one, since piped text may be anyone's."""
        self.runner: AgentRunner = options.agent.open(asker=None if options.rejects else asker)
        self.is_over, self.status = False, Status.COMPLETED
        self._options, self._show = options, show
        self._conversation, self._grants = AsyncExitStack(), Grants()
        self._maintenance = MaintenanceCoordinator(self.runner)
        self._waiting: RunResult | None = None
        self._unasked: tuple[RunResult, Response] | None = None
        """A wait that is answered without asking anyone."""
        self._left_behind: Run | None = None
        self._unknown_calls: list[str] = []
        self._errand: asyncio.Task[Any] | None = None
        """A summary or a shell command, which Ctrl-C stops."""
        self._on_opening = on_opening
        self._asked: Question | None = None
        self._outputs: list[str] = []
        """Of shell commands, for the next message."""
        self._ended: list[str] = []
        """The runs whose changes have yet to be named."""
        self._undone: list[str] = []
        self._model: str | None = None
        self._described = self.runner.describe_configuration()
        self._preparing: asyncio.Task[None] | None = None

    async def aclose(self) -> None:
        async with self.runner:
            if self._preparing:
                self._preparing.cancel()
                await asyncio.wait([self._preparing])
            await self._maintenance.aclose()
            await self._conversation.aclose()
        if self._waiting:
            say_how_to_resume(self._options.agent, self.runner, self._waiting)

    @property
    def is_working(self) -> bool:
        return self._manager.is_working or self._unasked is not None

    @property
    def question(self) -> str | None:
        """What the next line answers, if anything."""
        if self._asked:
            return self._asked.prompt
        if self._waiting and self._waiting.pending_interaction:
            return question_for(self._waiting.pending_interaction)
        if self._left_behind:
            return f"[c]ontinue it, {'[r]etry that call, ' if self._unknown_calls else ''}or [d]iscard it: "
        return None

    @property
    def model(self) -> str:
        return self._model or self._described.agent_config.model.label

    @property
    def gauge(self) -> str:
        return self._gauge.line(self.model)

    async def begin(self) -> None:
        if self._described.endpoint and self._described.endpoint.transport == "litellm":
            self._preparing = asyncio.create_task(self._prepare())
        await self._go_to(self._options.session_id)
        self._maintenance.start()

    async def _go_to(self, wanted: str | None) -> None:
        """Open a conversation, and say where it stands."""
        config, session_id = self._described.agent_config, await self._open(wanted)
        messages = await self.runner.get_messages(session_id, limit=10**9)
        kept = count(len(messages), "message") if is_durable(self.runner) else "not stored"
        say(f"{config.name} · {self.model} · {session_id} ({kept}) · /help", "dim")
        if self._on_opening:
            self._on_opening(messages)
        if config.goal.enabled and (goal := await self._manager.goal.status()) and goal.status != "complete":
            say(f"{describe_goal(goal)}\n/goal resume goes on with it.", "yellow")
        for run in await self.runner.list_runs(session_id, limit=1):
            if run.agent_id != config.name:
                say(f"This conversation was with the agent '{run.agent_id}'. /new starts another.", "yellow")
        await self._look_for_an_unfinished_run()

    async def _prepare(self) -> None:
        """LiteLLM takes seconds to import, and a person takes seconds to type."""
        # The first run will meet the same error, and show it.
        with suppress(Exception):
            await self.runner.aprepare()

    async def handle(self, line: str) -> None:
        asked, self._asked = self._asked, None
        try:
            if command := _COMMAND.fullmatch(line.strip()):
                await self._run_command(command[1], command[2] or "")
            elif self._on_opening and line.startswith("!"):
                self._asked = asked
                await self._run_in_the_shell(line[1:].strip())
            elif asked:
                await asked.take(line)
            elif self._waiting:
                await self._answer(self._waiting, line)
            elif self._left_behind:
                await self._pick_up(self._left_behind, as_key(line))
            elif line.strip():
                await self._send(line)
        except IrisError as error:
            self.status = report_failure(error)

    async def settle(self) -> None:
        """Wait until the agent is idle or needs a person."""
        await self._manager.wait()
        while answer := self._unasked:
            self._unasked = None
            await self._respond(*answer)
            await self._manager.wait()
        while self._ended:
            await say_what_changed(self.runner, self._ended.pop(0))
        if self.status is Status.WRONG_STATE and not self.question:
            # Another process got in between. It may have left a run to deal with.
            await self._look_for_an_unfinished_run()

    @property
    def has_own_run(self) -> bool:
        """One that Ctrl-C may cancel. A run that a crash left is discarded only when that is asked for."""
        return self.is_working or self._waiting is not None

    @property
    def is_on_an_errand(self) -> bool:
        return self._errand is not None and not self._errand.done()

    def stop_a_command(self) -> bool:
        """One of the chat's own, at work or at its question. Returns whether there was any."""
        if self._errand and self._errand.cancel():
            return True
        asked, self._asked = self._asked, None
        if asked:
            say("Nothing was changed.", "yellow")
        return asked is not None

    async def interrupt(self) -> None:
        self._waiting = self._unasked = self._left_behind = None
        try:
            await self._manager.interrupt()
        except IrisError as error:
            self.status = report_failure(error)

    async def _open(self, session_id: str | None, *, new: bool = False) -> str:
        namespace = self._options.memory_namespace
        session_id = await self.runner.open_chat(session_id, memory_namespace=namespace, new=new)
        gauge = Gauge(session_id)
        await gauge.load(self.runner)
        await self._conversation.aclose()
        self._waiting, self._left_behind, self._grants = None, None, Grants()
        self._gauge, self._outputs = gauge, []
        self._manager = await self._conversation.enter_async_context(
            SessionManager(
                self.runner,
                session_id,
                limits=self._options.limits,
                on_item=self._observe,
                memory_namespace=namespace,
            )
        )
        await self._manager.choose_model(self._model)
        return session_id

    async def _send(self, line: str, mode: Literal["steer", "follow_up"] = "steer") -> None:
        files = await mentioned_files(self.runner, line) if self._on_opening else []
        outputs = self._outputs if line.strip() else []
        await self._manager.submit("".join([line, *files, *outputs]), mode)
        outputs.clear()

    async def _run_in_the_shell(self, command: str) -> None:
        if not command or "\0" in command:
            say("Type a command after the !, as in !git status", "yellow")
        elif self.is_working:
            # Rewind would take its changes for the run's.
            say(_AT_WORK, "yellow")
        elif task := await self._run_errand(run_shell_command(command, self._described.workspace)):
            try:
                self._outputs.append(task.result())
            except OSError as error:
                report_failure(error)
        else:
            say("The command was stopped.", "yellow")

    async def _run_errand(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T] | None:
        """`None` if it was stopped."""
        task = self._errand = asyncio.create_task(work)
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
        return None if task.cancelled() else task

    def _observe(self, item: object) -> None:
        self._gauge.observe(item)
        self._show(item)
        match item:
            case RunResult():
                self.status = status_of(item)
                if item.pending_interaction:
                    self._ask(item, item.pending_interaction)
                elif item.error:
                    say(item.error.message, "yellow" if item.run.stop_reason == "cancelled" else "red")
                    if item.run.stop_reason in ("failed", "budget_exhausted"):
                        say("/retry goes on from where it stopped.", "dim")
                if item.run.finished_at and self._described.agent_config.session.rewind:
                    self._ended.append(item.run.run_id)
                if item.run.finished_at and item.run.usage.cost_usd is not None:
                    say(describe_usage(item.run.usage), "dim")
            case InputUndelivered():
                say(f"Not sent: {one_line(item.text, 200)}", "yellow")
            case Exception():
                self.status = report_failure(item)

    def _ask(self, waiting: RunResult, pending: PendingInteraction) -> None:
        if granted := self._grants.answer(pending):
            self._unasked = (waiting, granted)
            return
        show_pending(pending)
        if self._options.rejects:
            self._unasked = (waiting, NOBODY_TO_ASK)
        else:
            self._waiting = waiting

    async def _look_for_an_unfinished_run(self) -> None:
        for run in await self.runner.list_runs(self._manager.session_id, limit=1):
            if run.phase == "waiting":
                say("This conversation is waiting for you.", "yellow")
                self._observe(await self.runner.get_result(run.run_id))
            elif run.phase == "active" and await self.runner.is_held(run.run_id):
                say("Another process is at work in this conversation. Wait for it, or type /new.", "yellow")
            elif run.phase != "terminal":
                await self._offer_recovery(run)

    async def _offer_recovery(self, run: Run) -> None:
        events = await self.runner.list_events(run.run_id, limit=10**9)
        for child in [event for event in events if isinstance(event, SubagentStarted)]:
            # The crash may have come before the child began.
            with suppress(IrisNotFoundError):
                events += await self.runner.list_events(child.child_run_id, limit=10**9)
        finished = {event.message.call_id for event in events if isinstance(event, ToolFinished)}
        claims = (event for event in events if isinstance(event, ToolClaimed))
        self._left_behind = run
        self._unknown_calls = [c.tool_name for c in claims if not c.repeatable and c.call_id not in finished]
        task = next(event.message.text for event in events if isinstance(event, RunQueued | RunStarted))
        say(f"A run did not finish: {one_line(task, 200)}", "yellow")
        if self._unknown_calls:
            say(
                f"It stopped during {self._unknown_calls[-1]}, which may or may not have taken effect.",
                "yellow",
            )

    async def _pick_up(self, run: Run, choice: str) -> None:
        if choice in ("d", "discard"):
            await self.interrupt()
        elif choice in _RECOVERY_CHOICES:
            self._left_behind = None
            await self._manager.recover(run.run_id, on_unknown=_RECOVERY_CHOICES[choice])
        else:
            self.status = Status.WRONG_STATE
            say(f"Not sent. First deal with that run: {self.question}", "yellow")

    async def _answer(self, waiting: RunResult, line: str) -> None:
        pending = waiting.pending_interaction
        if pending and (response := understand(pending, line)):
            await self._respond(waiting, self._grants.note(pending, response))

    async def _respond(self, waiting: RunResult, response: Response) -> None:
        assert waiting.pending_interaction is not None
        self._waiting, interaction_id = None, waiting.pending_interaction.interaction_id
        await self._manager.resume(waiting.run.run_id, interaction_id=interaction_id, response=response)

    async def _compact(self) -> None:
        say("Summarising the earlier messages…", "dim")
        if (task := await self._run_errand(self.runner.compact(self._manager.session_id))) is None:
            say("Nothing was changed.", "yellow")
        else:
            self._gauge.observe(compacted := task.result())
            say(describe_relief(compacted) if compacted else "There is nothing to summarise.", "dim")

    async def _run_command(self, name: str, text: str) -> None:
        match name:
            case "/follow-up":
                await self._send(text, "follow_up")
            case "/new" | "/compact" | "/retry" | "/undo" | "/redo" | "/resume" if self.is_working:
                say(_AT_WORK, "yellow")
            case "/diff":
                await diff_command(self.runner, self._manager.session_id, text)
            case "/undo":
                self._asked = await undo_command(self.runner, self._manager.session_id, text, self._undone)
            case "/redo":
                self._asked = await redo_command(self.runner, self._manager.session_id, text, self._undone)
            case "/resume":
                namespace, current = self._options.memory_namespace, self._manager.session_id
                self._asked = await resume_command(self.runner, namespace, current, text, self._go_to)
            case "/model":
                await model_command(self._manager, self._described.agent_config.model, text)
                self._model = self._manager.model
            case "/new":
                old = self._manager.session_id
                new = await self._open(None, new=True)
                say(f"New conversation {new}. For the old one: /resume, or --session-id {old}", "dim")
            case "/retry":
                if not (last := await self.runner.list_runs(self._manager.session_id, limit=1)):
                    raise IrisNotFoundError("This conversation has no run to retry.")
                await self._manager.retry(last[0].run_id)
            case "/permissions":
                await permissions_command(self.runner, self._manager.session_id, self._grants, text)
            case "/compact":
                await self._compact()
            case "/todo":
                await todo_command(self.runner, self._manager.session_id)
            case "/goal":
                await goal_command(self._manager.goal, text)
            case "/prompts":
                await prompts_command(self.runner)
            case _ if name.startswith("/mcp__"):
                await self._manager.submit(await written_by_prompt(self.runner, name[1:], text))
            case "/usage":
                runs = await self.runner.list_runs(self._manager.session_id, limit=10_000)
                used = sum((run.usage for run in runs), Usage())
                say(f"{count(len(runs), 'run')}: {describe_usage(used)}")
            case "/help":
                say("\n".join([*(f"{command:<14}{what}" for command, what in COMMANDS.items()), _KEYS]))
            case "/exit":
                self.is_over = True
            case _:
                say(f"There is no command {name}. The commands are: {' '.join(COMMANDS)}", "yellow")
