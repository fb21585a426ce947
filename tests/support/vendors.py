"""Agents that talk to a server which keeps one vendor's rules."""

import io
import os

from PIL import Image

from iris.message import ImageBlock, TextBlock

MODELS = {
    "openai": "gpt-5.4-mini",
    "anthropic": "claude-sonnet-5-5",
    "deepseek": "deepseek-flash",
    "openrouter": "anthropic/claude-sonnet-5",
    "groq": "llama-3.3-70b-versatile",
    "mistral": "mistral-large-latest",
    "cerebras": "gpt-oss-120b",
}


def route(vendor, server, **more):
    return {"provider": vendor, "name": MODELS[vendor], "base_url": server.url} | more


def noise(side=8):
    """A PNG of about `3 * side * side` bytes."""
    Image.frombytes("RGB", (side, side), os.urandom(3 * side * side)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def with_an_image(text, side=8):
    return [TextBlock(text=text), ImageBlock(data=noise(side))]


async def refusals(runner, session_id):
    runs = await runner.list_runs(session_id)
    events = [event for run in reversed(runs) for event in await runner.list_events(run.run_id)]
    return [event.error.code for event in events if event.kind == "model.failed"]
