"""Each conversation's checklist, in a file that a person may edit too."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from pydantic import Field

from iris_domain.cleaning import MASK
from iris_domain.config.features import TODO_FOLDER
from iris_domain.config.fields import Section
from iris_domain.context import ContextContribution
from iris_domain.documents import SourceDocument
from iris_domain.errors import IrisConfigError, IrisConflictError, IrisToolError
from iris_domain.state_files import checklist_name
from iris_domain.tools import ToolContext, ToolResult
from iris_runtime.context.tokens import estimate_text
from iris_runtime.features.base import Feature, Parts
from iris_runtime.features.checklists.markdown import (
    Checklist,
    Todo,
    TodoStatus,
    read_checklist,
    write_checklist,
)
from iris_runtime.journal.run_journal import Journal
from iris_runtime.tools.builtin import BuiltinSource
from iris_threads import call_user_code

MAX_TODOS = 100
# However long a person makes the list.
_SHARE_OF_A_REQUEST = 0.2
_REMEMBERED_CONVERSATIONS = 10_000


class Checklists(Feature):
    name, if_off = "todo", "This agent keeps no checklist. Set todo.enabled: true."

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self.tools = [WriteTodos(self)]
        self._documents, self._prompts, self._cleaner = parts.state_files, parts.prompts, parts.cleaner
        self._most_tokens = int(parts.config.compaction.input_budget_tokens * _SHARE_OF_A_REQUEST)
        # What the model was last shown, to tell whether a person has changed it since.
        self._shown: OrderedDict[str, list[Todo]] = OrderedDict()

    def path(self, session_id: str) -> Path:
        return _path(self.parts, session_id)

    async def get(self, session_id: str) -> Checklist:
        return Checklist(path=self.path(session_id), todos=tuple(await self.read(session_id)))

    async def read(self, session_id: str) -> list[Todo]:
        return read_checklist(_text(await call_user_code(self._read, session_id)), self._cleaner)

    async def contribute(self, journal: Journal) -> Sequence[ContextContribution]:
        try:
            todos = await self.read(journal.session_id)
        except IrisConfigError as error:
            return [ContextContribution(key="iris:todo", text=f"The checklist can't be read. {error}")]
        self._note_shown(journal.session_id, todos)
        shown = list(map(str, self._in_view(todos)))
        text = self._prompts.render("todo", todos=shown, count=len(todos) - len(shown)) if todos else ""
        return [ContextContribution(key="iris:todo", text=text)] if text else []

    async def reminder(self, journal: Journal) -> str | None:
        try:
            todos = await self.read(journal.session_id)
        except IrisConfigError:
            return None
        count = sum(todo.status is not TodoStatus.DONE for todo in todos)
        return self._prompts.render("todo_reminder", count=count) if count else None

    async def erase(self, session_id: str) -> Sequence[str]:
        self._shown.pop(session_id, None)
        return ()

    @staticmethod
    async def erase_files(parts: Parts, session_id: str) -> None:
        await call_user_code(parts.state_files.delete, _path(parts, session_id))

    async def write(self, session_id: str, todos: list[Todo]) -> None:
        document = await call_user_code(self._read, session_id)
        current = read_checklist(_text(document), self._cleaner)
        todos = [
            *todos,
            *(
                todo
                for todo in current[len(self._in_view(current)) :]
                if todo.text not in {t.text for t in todos}
            ),
        ]
        if current not in (todos, self._shown.get(session_id, [])):
            raise IrisConflictError("The checklist has changed.")
        text = write_checklist(_text(document), todos, self._cleaner)
        in_its_own_endings = (
            text.replace("\n", "\r\n") if document and "\r\n" in (document.text or "") else text
        )
        await call_user_code(
            self._documents.replace, self.path(session_id), in_its_own_endings, expected=document
        )
        self._note_shown(session_id, todos)

    def _in_view(self, todos: list[Todo]) -> list[Todo]:
        """The model sets only what it is shown. The rest of a long list stays as it is."""
        sizes = accumulate(estimate_text(todo.text) + 3 for todo in todos[:MAX_TODOS])
        return todos[: sum(size <= self._most_tokens for size in sizes)]

    def _read(self, session_id: str) -> SourceDocument | None:
        path = self.path(session_id)
        return self._documents.read(path, kind="todo") if self._documents.exists(path) else None

    def _note_shown(self, session_id: str, todos: list[Todo]) -> None:
        self._shown[session_id] = todos
        self._shown.move_to_end(session_id)
        if len(self._shown) > _REMEMBERED_CONVERSATIONS:
            self._shown.popitem(last=False)


def _path(parts: Parts, session_id: str) -> Path:
    return parts.workspace / TODO_FOLDER / checklist_name(session_id)


def _text(document: SourceDocument | None) -> str:
    return document.require_text() if document else ""


class _Todos(Section):
    """Set this conversation's whole checklist. Use it for work of several steps, and keep it up to date."""

    todos: list[Todo] = Field(max_length=MAX_TODOS)


class WriteTodos(BuiltinSource[_Todos]):
    def __init__(self, checklists: Checklists) -> None:
        super().__init__("write_todos", _Todos, idempotent=True, group="context")
        self._checklists = checklists

    async def run(self, given: _Todos, context: ToolContext) -> ToolResult:
        if any(MASK in todo.text for todo in given.todos):
            raise IrisToolError(f"Not written: {MASK} stands for a credential, and is not its value.")
        try:
            await self._checklists.write(context.session_id, given.todos)
        except IrisConflictError:
            raise IrisToolError("Not written: a person may have edited the checklist. Look again.") from None
        left = sum(todo.status is not TodoStatus.DONE for todo in given.todos)
        return ToolResult(text=f"Saved. {left} of {len(given.todos)} are open.")
