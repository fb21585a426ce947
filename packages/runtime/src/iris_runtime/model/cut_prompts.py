"""Noticing, from its count of tokens, that a server has dropped a part of the prompt without an error."""

import re

from iris_domain.errors import ModelErrorCode
from iris_domain.model.reply import Usage
from iris_domain.model.request import ModelRequest
from iris_domain.runs import RunError

# Every tokenizer needs at least a token for each of these. Chinese has no spaces. It is slow to compile.
_AT_LEAST_A_TOKEN = r"[\u3040-\u9fff]{1,3}|[^\W\u3040-\u9fff]+"
_SMALLEST_WINDOW = 2048
# Less than this is a stand-in for a count, and not what is left of a prompt.
_SMALLEST_COUNT = 200


def cut_prompt_error(
    request: ModelRequest, usage: Usage | None, estimate: int, earlier: int = 0
) -> RunError | None:
    """`estimate` is of this request, and `earlier` of the one before."""
    counted = usage.input_tokens + usage.cached_tokens + usage.cache_write_tokens if usage else 0
    if estimate <= _SMALLEST_WINDOW or not _SMALLEST_COUNT <= counted < estimate * 0.8:
        return None
    # Some servers count only what their cache lacked. But that is hardly ever just the size of a window.
    new, window = estimate - earlier, 2 ** (counted - 1).bit_length()
    if earlier and new * 0.7 <= counted <= new * 1.5 + 100 and counted < window * 0.97:
        return None
    texts = (request.system, *(message.text for message in request.messages))
    if counted >= sum(len(re.findall(_AT_LEAST_A_TOKEN, text)) for text in texts) * 0.9:
        return None
    message = (
        f"The server read only {counted:,} tokens of about {estimate:,}, so it has cut the prompt. "
        "Give it a larger window, or set model.context_window to the one that it has."
    )
    return RunError(code=ModelErrorCode.CONTEXT_OVERFLOW, message=message)
