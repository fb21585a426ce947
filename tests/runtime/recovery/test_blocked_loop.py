"""An async tool that blocks, seen by another worker with an event loop of its own."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from iris import tool
from iris.store import SQLiteStore
from iris.testing import ScriptedModel, call
from iris_runtime.journal import writer
from iris_runtime.runs import lease_keeper
from support.postgres import fresh_database


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def open_store(request, tmp_path):
    if request.param == "sqlite":
        yield lambda: SQLiteStore(tmp_path / "shared.db")
    else:
        with fresh_database() as url:
            from iris.store import PostgresStore

            yield lambda: PostgresStore(url)


@pytest.fixture
def blocked_until(agents, open_store, monkeypatch):
    """Blocks the loop beside another run's call, until that run's lease has lapsed and then is as wanted."""
    monkeypatch.setattr(writer, "LEASE_SECONDS", 0.2)
    monkeypatch.setattr(writer, "RENEW_EVERY_SECONDS", 0.02)
    monkeypatch.setattr(lease_keeper, "TICK_SECONDS", 0.02)
    monkeypatch.setattr(lease_keeper, "REPORT_AFTER_SECONDS", 0.1)

    async def blocked_until(is_wanted):
        began, is_over = asyncio.Event(), asyncio.Event()

        async def look_from_elsewhere():
            store = open_store()
            try:
                await asyncio.sleep(writer.LEASE_SECONDS * 2)
                # The limit only keeps a broken test from hanging.
                give_up_at = time.monotonic() + 30
                while not is_wanted(await store.get_lease("bystander")):
                    assert time.monotonic() < give_up_at
                    await asyncio.sleep(0.01)
            finally:
                await store.aclose()

        @tool
        async def pay():
            began.set()
            await is_over.wait()
            return "Paid."

        @tool
        async def hog():
            with ThreadPoolExecutor() as elsewhere:
                elsewhere.submit(asyncio.run, look_from_elsewhere()).result()
            return "Seen."

        agents.push_async_callback((store := open_store()).aclose)
        model = ScriptedModel(call("pay"), call("hog"), "Hogged.", "Paid.")
        runner = agents.runner(model_client=model, store=store, tools=[pay, hog])
        paying = asyncio.create_task(runner.start("Pay.", session_id="bystander"))
        await began.wait()
        await runner.start("Hog.", session_id="hog")
        is_over.set()
        assert (await paying).text == "Paid." and (await runner.get_messages("hog"))[2].text == "Seen."

    return blocked_until


async def test_a_blocked_loop_keeps_its_leases_and_the_culprit_is_named(blocked_until, caplog):
    def is_named():
        return any("blocked" in line and ".hog (" in line and __file__ in line for line in caplog.messages)

    await blocked_until(lambda lease: not lease.expired and is_named())
    assert is_named()


async def test_a_loop_that_is_stuck_for_good_loses_them(blocked_until, caplog, monkeypatch):
    monkeypatch.setattr(lease_keeper, "STUCK_AFTER_SECONDS", 0.2)

    def errors():
        return [record.message for record in caplog.records if record.levelno == logging.ERROR]

    await blocked_until(lambda lease: lease.expired and errors())
    assert "stuck in" in errors()[-1] and ".hog (" in errors()[-1]
