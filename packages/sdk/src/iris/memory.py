"""What an agent keeps across conversations."""

from iris_domain.memory import Citation, MemoryItem, MemoryOrigin, MemoryOverview
from iris_runtime.features.memory.control import Memory

__all__ = ["Citation", "Memory", "MemoryItem", "MemoryOrigin", "MemoryOverview"]
