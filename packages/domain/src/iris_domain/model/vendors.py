"""What each vendor and each family of models requires, as data. `docs/vendors.md` has the sources."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

Format = Literal["either", "chat_completions", "messages"]


class Vendor(NamedTuple):
    base_url: str | None = None
    """`None` leaves the address to LiteLLM."""
    key_variables: tuple[str, ...] = ()
    needs_key: bool = True
    is_direct: bool = False
    """Whether `transport: auto` does without LiteLLM."""
    format: Format = "either"
    """What the direct transport speaks. With `either`, `api_style` chooses."""
    openai_path: str = ""
    """What to add to `base_url` to reach an OpenAI-compatible API."""
    price_list: str | None = None
    """Its name in genai-prices, if that is another."""
    reports_cost: bool = False
    request_bytes: int = 20_000_000
    window: int | None = None
    """For a server that is told its window, and otherwise takes a tiny one."""
    needs_output_limit: bool = False
    marks_cache: bool = False
    """Claude, there, caches only what is marked."""
    call_id: re.Pattern[str] | None = None
    takes_stream_options: bool = True
    takes_user_after_result: bool = True
    needs_reasoning_content: bool = False
    effort_field: Literal["reasoning_effort", "reasoning", "thinking"] = "reasoning_effort"
    efforts: Mapping[str, str] = {}
    """Its nearest level for each that it lacks."""


_PLAIN_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")

# By `litellm_provider`.
VENDORS = {
    "openai": Vendor(
        "https://api.openai.com/v1", ("OPENAI_API_KEY",), is_direct=True, request_bytes=50_000_000
    ),
    "anthropic": Vendor(
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        is_direct=True,
        format="messages",
        request_bytes=32_000_000,
        needs_output_limit=True,
        marks_cache=True,
        call_id=_PLAIN_ID,
        efforts={"minimal": "low"},
    ),
    "deepseek": Vendor(
        "https://api.deepseek.com",
        ("DEEPSEEK_API_KEY",),
        is_direct=True,
        format="chat_completions",
        needs_reasoning_content=True,
        effort_field="thinking",
        efforts={"minimal": "low"},
    ),
    "openrouter": Vendor(
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_API_KEY",),
        is_direct=True,
        reports_cost=True,
        marks_cache=True,
        effort_field="reasoning",
    ),
    "groq": Vendor(
        "https://api.groq.com/openai/v1",
        ("GROQ_API_KEY",),
        is_direct=True,
        format="chat_completions",
        takes_stream_options=False,
        efforts={"minimal": "low", "xhigh": "high", "max": "high"},
    ),
    "mistral": Vendor(
        "https://api.mistral.ai/v1",
        ("MISTRAL_API_KEY",),
        is_direct=True,
        format="chat_completions",
        call_id=re.compile(r"[A-Za-z0-9]{9}"),
        takes_stream_options=False,
        takes_user_after_result=False,
    ),
    "cerebras": Vendor(
        "https://api.cerebras.ai/v1",
        ("CEREBRAS_API_KEY",),
        is_direct=True,
        format="chat_completions",
        efforts={"minimal": "low", "xhigh": "high"},
    ),
    "gemini": Vendor(
        "https://generativelanguage.googleapis.com/v1beta",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        openai_path="/openai",
        price_list="google",
        efforts={"xhigh": "high", "max": "high"},
    ),
    "ollama_chat": Vendor("http://localhost:11434", needs_key=False, openai_path="/v1", window=16_384),
    "bedrock": Vendor(
        needs_key=False, price_list="aws", needs_output_limit=True, marks_cache=True, call_id=_PLAIN_ID
    ),
    "vertex_ai": Vendor(needs_key=False, price_list="google", marks_cache=True),
    "xai": Vendor(needs_key=False, price_list="x-ai"),
    "together_ai": Vendor(needs_key=False, price_list="together"),
    "fireworks_ai": Vendor(needs_key=False, price_list="fireworks"),
    "moonshot": Vendor(needs_key=False, price_list="moonshotai"),
}
# LiteLLM finds the credentials of its other providers itself, and they may not be a key.
_OTHER = Vendor(needs_key=False)


def vendor_of(litellm_provider: str) -> Vendor:
    return VENDORS.get(litellm_provider, _OTHER)


class Family(NamedTuple):
    """Wherever the model is hosted. One that is newer than this table is taken to be like the newest."""

    caches_by_mark: bool
    binds_reasoning: bool
    """Its reasoning is refused once anything before it has changed."""
    thinks_by_budget: bool
    """It takes a number of tokens to think, and no level of effort."""


_CLAUDE_VERSION = re.compile(r"claude-(?:[a-z]+-)?v?(\d+)(?:[-.](\d)(?!\d))?")


@lru_cache(maxsize=256)
def family_of(model: str) -> Family:
    if "claude" not in model.lower():
        return Family(False, False, False)
    found = _CLAUDE_VERSION.search(model.lower())
    version = (int(found[1]), int(found[2] or 0)) if found else (99, 0)
    return Family(version >= (3, 7), version >= (5, 1), version < (4, 6))
