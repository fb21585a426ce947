from contextlib import aclosing

import pytest

import iris.store
from iris import tool
from iris.store import InMemoryStore, SQLiteMemoryStore, SQLiteStore
from iris.testing import (
    ClockContract,
    DocumentsContract,
    ErasingMemoryStoreContract,
    MemoryStoreContract,
    StoreContract,
    ToolSourceContract,
)
from iris_clock import SystemClock
from iris_documents import FileDocuments
from iris_files import FileTools, Workspace
from iris_functions import FunctionTools
from support.agents import FILE_TOOLS
from support.postgres import fresh_database


class TestInMemoryStore(StoreContract):
    @pytest.fixture
    def store(self):
        return InMemoryStore()


class TestSQLiteStore(StoreContract):
    @pytest.fixture
    async def store(self, tmp_path):
        store = SQLiteStore(tmp_path / "a folder?" / "会话#1.db")
        yield store
        await store.aclose()


class TestSQLiteMemoryStore(MemoryStoreContract, ErasingMemoryStoreContract):
    @pytest.fixture
    async def memory_store(self, tmp_path):
        store = SQLiteMemoryStore(tmp_path / "memory.db")
        yield store
        await store.aclose()


@pytest.mark.postgres
class TestPostgresStore(StoreContract):
    @pytest.fixture
    async def store(self):
        with fresh_database() as url:
            async with aclosing(iris.store.PostgresStore(url)) as store:
                yield store


@pytest.mark.postgres
class TestPostgresMemoryStore(MemoryStoreContract, ErasingMemoryStoreContract):
    @pytest.fixture
    async def memory_store(self):
        with fresh_database() as url:
            async with aclosing(iris.store.PostgresMemoryStore(url)) as store:
                yield store


class TestSystemClock(ClockContract):
    @pytest.fixture
    def clock(self):
        return SystemClock()


class TestFileDocuments(DocumentsContract):
    @pytest.fixture
    def documents(self):
        return FileDocuments()


class TestFileTools(ToolSourceContract):
    @pytest.fixture
    def source(self, tmp_path):
        return FileTools(Workspace(tmp_path), FILE_TOOLS)

    @pytest.fixture
    def sample_call(self):
        return "write_file", {"file_path": "new.txt", "content": "hello"}


class TestFunctionTools(ToolSourceContract):
    @pytest.fixture(params=[False, True], ids=["unasked", "approved"])
    def source(self, request):
        @tool(approval=request.param)
        def double(number: int) -> int:
            return number * 2

        return FunctionTools([double])

    @pytest.fixture
    def sample_call(self):
        return "double", {"number": 2}
