"""Someone else's adapters, which know only Iris's public names."""

import pickle
import sys
from pathlib import Path

from iris.ports import AdapterContext, ModelReply, StorageInfo, TranscriptionEvent
from iris.store import InMemoryStore


class FolderStore(InMemoryStore):
    """It reads its appends when it is made, and takes them again at its first use."""

    def __init__(self, context: AdapterContext, folder):
        super().__init__()
        self._folder = context.folder / folder
        self._folder.mkdir(exist_ok=True)
        self._unread = [pickle.loads(file.read_bytes()) for file in sorted(self._folder.iterdir())]

    @property
    def info(self):
        return StorageInfo(backend="acme", source_id=str(self._folder), path=str(self._folder))

    async def append(self, append):
        await self._catch_up()
        await super().append(append)
        (self._folder / f"{len(list(self._folder.iterdir())):06}").write_bytes(pickle.dumps(append))

    async def read(self, *arguments, **options):
        await self._catch_up()
        return await super().read(*arguments, **options)

    async def find_run(self, run_id):
        await self._catch_up()
        return await super().find_run(run_id)

    async def list_runs(self, query):
        await self._catch_up()
        return await super().list_runs(query)

    async def aclose(self):
        print("acme's store is closed", file=sys.stderr)

    async def _catch_up(self):
        while self._unread:
            await super().append(self._unread.pop(0))


class Parrot:
    def __init__(self, greeting):
        self._greeting = greeting

    async def complete(self, request, on_delta=None):
        heard = [message.text for message in request.messages if message.role == "user"]
        return ModelReply(text=f"{self._greeting} {' + '.join(heard)}")


class TextEar:
    async def transcribe(self, audio):
        return Path(audio).read_text("utf-8")

    async def stream(self, chunks):
        async for chunk in chunks:
            yield TranscriptionEvent(text=chunk.decode(), is_final=True)
