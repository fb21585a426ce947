"""The `iris` command in a real pseudo-terminal, with an emulated screen to look at."""

import time
from contextlib import suppress

import pexpect
import pyte

from support.command_line import IRIS, environment


class Terminal:
    def __init__(self, *arguments, rows=80, columns=100, cwd=None, **variables):
        self.raw, self._screen = b"", pyte.Screen(columns, rows)
        self._stream = pyte.ByteStream(self._screen)
        command, *rest = map(str, [*IRIS, *arguments])
        variables = environment(**variables | {"TERM": "xterm", "COLUMNS": str(columns), "LANG": "C.UTF-8"})
        self._process = pexpect.spawn(command, rest, cwd=cwd, env=variables, dimensions=(rows, columns))
        self._process.delaybeforesend = None
        self._screen.write_process_input = self._process.send

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.close(force=True)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self._screen.display).rstrip()

    def type(self, keys):
        self._process.send(keys)

    def wait_for(self, text):
        self._wait(lambda: text in self.text, repr(text))

    def wait_for_prompt(self, prompt=">"):
        """Until the agent is idle, and the last line is this prompt with nothing typed."""
        self._wait(
            lambda: self.text.rpartition("\n")[2].endswith(prompt) and "to steer," not in self.text, prompt
        )

    def exit_status(self):
        self._wait(lambda: self._process.eof(), "the end")
        return self._process.wait()

    def style_of(self, text):
        row = next(number for number, line in enumerate(self._screen.display) if text in line)
        return self._screen.buffer[row][self._screen.display[row].index(text)]

    def _wait(self, condition, what):
        """The limit only keeps a broken test from hanging."""
        give_up_at = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < give_up_at and not self._process.eof(), f"No {what} in:\n{self.text}"
            with suppress(pexpect.TIMEOUT, pexpect.EOF):
                data = self._process.read_nonblocking(65536, timeout=0.05)
                self.raw += data
                self._stream.feed(data)
