"""Models over HTTP, in OpenAI's two protocols."""

from iris_direct.client import DirectModelClient

__all__ = ["DirectModelClient"]
