"""What Iris's own stores offer beside the port, to erase many things at the cost of one."""

from typing import Protocol

from iris_domain.ports.store import Record


class Eraser(Protocol):
    async def remove_session(self, session_id: str, version: int | None = None) -> None:
        """No read finds it afterwards. Given a version, it leaves a conversation that is at another."""
        ...

    async def replace_record(self, session_id: str, sequence: int, old: Record, new: Record) -> bool:
        """Only if it is still `old`. The two have the same id and kind."""
        ...

    async def finish(self) -> None:
        """Get what was removed or replaced out of the files, also that of an erasure that was cut short."""
        ...
