"""The memory tools. None takes a namespace, so the model can't widen its own."""

from collections.abc import Iterable

from pydantic import Field

from iris_domain.config.fields import Section, Text
from iris_domain.config.tools import BuiltinTool
from iris_domain.errors import IrisToolError
from iris_domain.memory import (
    DEFAULT_CATEGORY,
    Category,
    Citation,
    ItemText,
    MemoryItem,
    MemoryOrigin,
    owner_digest,
    readable_namespaces,
)
from iris_domain.ports.tools import Arguments, ToolSource
from iris_domain.tools import CallReview, Capability, ToolContext, ToolResult
from iris_runtime.features.memory.service import MemoryService
from iris_runtime.tools.builtin import BuiltinSource

GROUP = "memory"


def item_line(item: MemoryItem) -> str:
    return f"[{item.item_id}, {item.category}] {' '.join(item.text.split())}"


def memory_tools(memory: MemoryService, enabled: Iterable[BuiltinTool]) -> list[ToolSource]:
    changing: dict[BuiltinTool, type[_Change]] = {
        BuiltinTool.MEMORY_REMEMBER: _Remember,
        BuiltinTool.MEMORY_UPDATE: _Update,
        BuiltinTool.MEMORY_FORGET: _Forget,
    }
    return [
        _SearchTool(memory),
        _FetchTool(memory),
        *(_ChangeTool(key.replace(".", "_"), changing[key], memory) for key in enabled),
    ]


class _Search(Section):
    """Search what is remembered from earlier conversations."""

    query: str = Field(max_length=2000)
    required_terms: list[Text] = Field(default=[], max_length=10, description="Each must be in an item.")
    limit: int = Field(default=8, ge=1, le=50)


class _SearchTool(BuiltinSource[_Search]):
    def __init__(self, memory: MemoryService) -> None:
        super().__init__("memory_search", _Search, capabilities=(Capability.READ,), group=GROUP)
        self._memory = memory

    async def run(self, given: _Search, context: ToolContext) -> ToolResult:
        namespaces = readable_namespaces(self._memory.config, context.memory_namespace)
        items, usage = await self._memory.search(given.query, namespaces, given.required_terms, given.limit)
        return ToolResult(text="\n".join(map(item_line, items)) or "Nothing matches.", usage=usage)


class _Fetch(Section):
    """Get one remembered item, with its source and its earlier wordings."""

    item_id: Text


class _FetchTool(BuiltinSource[_Fetch]):
    def __init__(self, memory: MemoryService) -> None:
        super().__init__("memory_fetch", _Fetch, capabilities=(Capability.READ,), group=GROUP)
        self._memory = memory

    async def run(self, given: _Fetch, context: ToolContext) -> ToolResult:
        namespaces = readable_namespaces(self._memory.config, context.memory_namespace)
        *earlier, item = await self._memory.history(given.item_id, namespaces)
        if item.forgotten:
            raise IrisToolError("That item has been forgotten.")
        lines = [item_line(item), f"From: {item.origin}, {item.at:%Y-%m-%d}. {item.reason}".strip()]
        return ToolResult(text="\n".join([*lines, *(f"Earlier: {i.text}" for i in earlier[-5:])]))


class _Change(Section):
    reason: str = Field(default="", max_length=500)


class _Remember(_Change):
    """Remember one lasting fact or preference for later conversations."""

    text: ItemText
    category: Category = DEFAULT_CATEGORY


class _Update(_Change):
    """Correct a remembered item."""

    item_id: Text
    text: ItemText


class _Forget(_Change):
    """Forget a remembered item."""

    item_id: Text


class _ChangeTool(BuiltinSource[_Change]):
    def __init__(self, name: str, arguments: type[_Change], memory: MemoryService) -> None:
        super().__init__(name, arguments, capabilities=(Capability.WRITE,), idempotent=True, group=GROUP)
        self._memory = memory

    async def review(self, name: str, arguments: Arguments, context: ToolContext) -> CallReview:
        given = self._parse(arguments)
        old = None if context.is_rerun else await self._current(given, context)
        lines = [f"-{old.text}"] if old else []
        return CallReview(
            preview="\n".join(lines + ([f"+{given.text}"] if isinstance(given, _Remember | _Update) else []))
        )

    async def run(self, given: _Change, context: ToolContext) -> ToolResult:
        citation = Citation(
            session_id=context.session_id, run_id=context.run_id, owner_digest=owner_digest(context.owner)
        )
        fields = given.model_dump(exclude={"item_id"}) | {
            "origin": MemoryOrigin.AGENT,
            "citations": (citation,),
        }
        if old := await self._current(given, context):
            item = self._memory.revised(old, context.call_id, **fields, forgotten=isinstance(given, _Forget))
        else:
            item = self._memory.new_item(context.call_id, namespace=self._written(context), **fields)
        await self._memory.apply([item])
        return ToolResult(text=f"{'Forgot' if item.forgotten else 'Saved'} {item.item_id}.")

    def _written(self, context: ToolContext) -> str:
        return readable_namespaces(self._memory.config, context.memory_namespace)[0]

    async def _current(self, given: _Change, context: ToolContext) -> MemoryItem | None:
        if not isinstance(given, _Update | _Forget):
            return None
        item = (
            await self._memory.history(
                given.item_id, readable_namespaces(self._memory.config, context.memory_namespace)
            )
        )[-1]
        if item.namespace != self._written(context):
            raise IrisToolError("That item is shared, and can't be changed from this conversation.")
        if item.forgotten and item.change_id != context.call_id:
            raise IrisToolError("That item has been forgotten.")
        return item
