"""Erasing for good: conversations, what was learned from them, and all that is one person's."""
