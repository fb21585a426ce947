"""What goes to the model along with a message: the files after an `@`, and the output of a `!command`."""

import re

from iris.exceptions import IrisInputError, IrisNotFoundError
from iris.harness import AgentRunner
from iris_cli.terminal import count, say

_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n]+)"|([^\s"]+))')
_PUNCTUATION = ".,;:!?)'`，。；：！？）"
_FIRST_ATTACHMENT = re.compile(r"\n\n\[The (?:file|user ran) [^\n]*\]\n```")
_MAX_MENTIONS = 50


async def mentioned_files(runner: AgentRunner, line: str) -> list[str]:
    """A word that names no file, such as a decorator, stays a word."""
    blocks = {}
    for quoted, word in _MENTION.findall(line)[:_MAX_MENTIONS]:
        for path in dict.fromkeys([quoted] if quoted else [word, word.rstrip(_PUNCTUATION)]):
            if path in blocks:
                break
            try:
                text = await runner.read_file(path)
            except IrisNotFoundError:
                continue
            except IrisInputError as error:
                say(f"Not attached: {error}", "yellow")
            else:
                blocks[path] = _block(f"The file {path!r}, attached by the user", text)
                say(f"Attached {path} ({count(len(text.splitlines()), 'line')})", "dim")
            break
    return list(blocks.values())


def command_output(command: str, ending: str, output: str) -> str:
    return _block(f"The user ran {command!r}, which {ending}", output)


def as_typed(message: str) -> str:
    return _FIRST_ATTACHMENT.split(message, maxsplit=1)[0]


def _block(heading: str, text: str) -> str:
    # Longer than any in the text, so that the text can't end it.
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    body = text.removesuffix("\n")
    return f"\n\n[{heading}:]\n{fence}\n{body}\n{fence}"
