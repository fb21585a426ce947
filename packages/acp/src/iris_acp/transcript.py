"""What an editor is shown of a conversation."""

from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from typing import Any

import acp
from acp import schema

from iris import harness
from iris.exceptions import IrisConfigError
from iris.harness import RunResult
from iris.message import AssistantMessage, ImageBlock, Message, TextBlock, ToolMessage
from iris_acp import calls
from iris_hosting.dispatch import Dispatch
from iris_hosting.progress import Fragment
from iris_hosting.replies import ShownText
from iris_hosting.turns import (
    WhereToAnswer,
)

_LIVE_CHARS = 4000


class Transcript:
    def __init__(self, client: acp.Client, served: Dispatch, session_id: str, where: WhereToAnswer) -> None:
        self._client, self._served, self.session_id, self._where = client, served, session_id, where
        described = served.runner.describe_configuration()
        self.workspace, self._has_checklist = Path(described.workspace), described.agent_config.todo.enabled
        self._shown, self._live = ShownText(), ""

    async def show_history(self) -> bool:
        """Returns whether there is any."""
        runner, count = self._served.runner, 0
        while messages := await runner.get_messages(self.session_id, count):
            count += len(messages)
            for message in messages:
                await self._show_message(message)
        await self._show_plan()
        if (run := await self._served.latest_run(self.session_id)) and run.phase == "waiting":
            await self.say_what_waits(await runner.get_result(run.run_id))
        return count > 0

    async def show(self, item: harness.Event | Fragment) -> None:
        restarts = self._shown.restarts
        match item:
            case harness.TextDelta():
                await self.say(self._shown.add(item.text), is_afresh=self._shown.restarts > restarts)
            case harness.ReasoningDelta():
                await self._send(schema.AgentThoughtChunk(content=schema.TextContentBlock(text=item.text)))
            case harness.ModelRetrying() | harness.ModelFailed():
                self._shown.retry()
            case harness.ModelReplied():
                await self.say(
                    self._shown.finish(item.message.text), is_afresh=self._shown.restarts > restarts
                )
                await self._show_message(item.message.model_copy(update={"content": ()}))
                self._shown = ShownText()
            case harness.RunFinished():
                self._shown = ShownText()
            case harness.ToolClaimed():
                self._live = ""
                await self._send(schema.ToolCallProgress(tool_call_id=item.call_id, status="in_progress"))
            case harness.CommandOutput():
                self._live = (self._live + item.text)[-_LIVE_CHARS:]
                await self._send(
                    schema.ToolCallProgress(tool_call_id=item.call_id, content=[calls.literal(self._live)])
                )
            case harness.ToolFinished():
                await self._show_message(item.message)
                if item.message.tool_name == "write_todos":
                    await self._show_plan()

    async def _show_message(self, message: Message) -> None:
        if isinstance(message, ToolMessage):
            await self._send(calls.finished(message))
        elif isinstance(message, AssistantMessage):
            await self.say(message.text)
            for call in message.tool_calls:
                await self._send(calls.started(call, self.workspace))
        else:
            for block in message.content:
                await self._send(schema.UserMessageChunk(content=await self._as_content(block)))

    async def _as_content(
        self, block: TextBlock | ImageBlock
    ) -> schema.TextContentBlock | schema.ImageContentBlock:
        if isinstance(block, TextBlock):
            return schema.TextContentBlock(text=block.text)
        data = await self._served.runner.read_artifact(harness.Artifact(name="", digest=block.digest, size=0))
        return schema.ImageContentBlock(data=b64encode(data).decode(), mime_type=block.media_type)

    async def _show_plan(self) -> None:
        # A person may have left the file unreadable. The model is told so.
        with suppress(IrisConfigError):
            if self._has_checklist:
                todos = (await self._served.runner.get_checklist(self.session_id)).todos
                entries = [
                    {
                        "content": one.text,
                        "priority": "medium",
                        "status": one.status.replace("done", "completed"),
                    }
                    for one in todos
                ]
                await self._send(schema.AgentPlanUpdate.model_validate({"entries": entries}))

    async def say_what_waits(self, result: RunResult) -> None:
        if asked := result.pending_interaction:
            advice = {
                "permission": " Send any message to be asked.",
                "question": "".join(f"\n- {option}" for option in asked.options),
                "external": f" Give its output {self._where(result)}",
            }
            await self.say(f"\n\n{asked.prompt}{advice[asked.kind]}")

    async def say(self, text: str, *, is_afresh: bool = False) -> None:
        if text:
            text = f"\n\n[That reply broke off, and begins again.]\n\n{text}" if is_afresh else text
            await self._send(schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)))

    async def _send(self, update: Any) -> None:
        await self._client.session_update(self.session_id, update)
