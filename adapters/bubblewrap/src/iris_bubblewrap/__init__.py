"""Commands in a bubblewrap sandbox, with this machine's own tools. Linux only."""

from iris_bubblewrap.environment import BubblewrapCommandEnv

__all__ = ["BubblewrapCommandEnv"]
