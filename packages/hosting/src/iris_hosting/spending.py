"""What runs have used, summed from their index rows. So it keeps to an owner, and reads no journal."""

from collections.abc import AsyncIterator
from datetime import datetime, timedelta, tzinfo

from iris.harness import AgentRunner, OwnerView, Run, UsageTotal

_PAGE = 1000


async def usage_by_day(reader: AgentRunner | OwnerView, days: int, zone: tzinfo) -> list[UsageTotal]:
    """One for each day up to today. A run counts on the day that it began."""
    first = datetime.now(zone).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days - 1)
    keys = (f"{first + timedelta(day):%Y-%m-%d}" for day in range(days))
    totals = {key: UsageTotal(key=key) for key in keys}
    async for run in _runs(reader, None, first):
        if (key := f"{run.created_at.astimezone(zone):%Y-%m-%d}") in totals:
            totals[key] = _plus(totals[key], run)
    return list(totals.values())


async def usage_of_session(reader: AgentRunner | OwnerView, session_id: str) -> UsageTotal:
    total = UsageTotal(key=session_id)
    async for run in _runs(reader, session_id, None):
        total = _plus(total, run)
    return total


def _plus(total: UsageTotal, run: Run) -> UsageTotal:
    known = total.known_cost_usd + (run.usage.cost_usd or 0)
    return UsageTotal(key=total.key, usage=total.usage + run.usage, known_cost_usd=known)


async def _runs(
    reader: AgentRunner | OwnerView, session_id: str | None, since: datetime | None
) -> AsyncIterator[Run]:
    before = None
    while page := await reader.list_runs(session_id, since=since, before=before, limit=_PAGE):
        for run in page:
            yield run
        before = page[-1].run_id
