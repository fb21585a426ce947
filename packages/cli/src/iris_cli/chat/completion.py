"""What Tab completes: a command, or the path after an `@`."""

import re
from collections.abc import AsyncGenerator, Iterable

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from iris.harness import AgentRunner
from iris_cli.terminal import inert

_BEING_TYPED = re.compile(r'(?:^|\s)@(?:"([^"\n]*)|([^\s"]*))\Z')


class ChatCompleter(Completer):
    def __init__(self, runner: AgentRunner, commands: Iterable[str]) -> None:
        self._runner, self._commands = runner, list(commands)

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        typed = document.text_before_cursor
        if complete_event.completion_requested and typed.startswith("/"):
            yield from (Completion(name, -len(typed)) for name in self._commands if name.startswith(typed))

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        for completion in self.get_completions(document, complete_event):
            yield completion
        if found := _BEING_TYPED.search(document.text_before_cursor):
            typed = found[0].lstrip()
            for path in await self._runner.find_files(found[1] or found[2] or ""):
                if path == inert(path) and not re.search(r'["\n]', path):
                    yield Completion(
                        f'@"{path}"' if re.search(r"\s", path) else f"@{path}", -len(typed), path
                    )
