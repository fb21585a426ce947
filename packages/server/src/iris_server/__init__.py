"""An agent over HTTP, with a page. Only `create_app` is public."""

from iris_server.app import create_app
from iris_server.callers import Caller

__all__ = ["Caller", "create_app"]
