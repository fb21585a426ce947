"""A reply's text for a client that can only add to what it shows."""


class ShownText:
    """Deltas may be missed, or be void after a retry. The stored reply settles it."""

    def __init__(self, shown: str = "") -> None:
        self._shown, self._streamed = shown, ""
        self.restarts = 0
        """How often the client had to be given the text afresh."""

    def add(self, delta: str) -> str:
        """Returns what to send."""
        self._streamed += delta
        return "" if self._shown.startswith(self._streamed) else self._beyond(self._streamed)

    def retry(self) -> None:
        self._streamed = ""

    def finish(self, whole: str) -> str:
        return "" if whole.strip() in (self._shown.strip(), "") else self._beyond(whole)

    def _beyond(self, text: str) -> str:
        shown, self._shown = self._shown, text
        self.restarts += not text.startswith(shown)
        return text.removeprefix(shown)
