"""Standard input and output, kept for a protocol. No tool can then read the one or print to the other."""

import asyncio
import os
import socket
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from iris_cli.terminal import answers

MAX_MESSAGE_BYTES = 64 * 1024 * 1024
_CHUNK_BYTES, _FLUSH_SECONDS = 65536, 2


@asynccontextmanager
async def protocol_pipes() -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
    """Through a pair of sockets, since asyncio can't wait on a file, or on Windows on a pipe."""
    source, output = os.dup(0), answers().buffer
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    ours, theirs = socket.socketpair()

    def pass_in() -> None:
        with suppress(OSError):
            while data := os.read(source, _CHUNK_BYTES):
                theirs.sendall(data)
        with suppress(OSError):
            theirs.shutdown(socket.SHUT_WR)

    def pass_out() -> None:
        with suppress(OSError):
            while data := theirs.recv(_CHUNK_BYTES):
                output.write(data)
                output.flush()
        with suppress(OSError):
            theirs.shutdown(socket.SHUT_RDWR)

    threading.Thread(target=pass_in, daemon=True).start()
    (sending := threading.Thread(target=pass_out, daemon=True)).start()
    reader, writer = await asyncio.open_connection(sock=ours, limit=MAX_MESSAGE_BYTES)
    try:
        yield reader, writer
    finally:
        writer.close()
        await asyncio.to_thread(sending.join, _FLUSH_SECONDS)
