"""The certificates that a connection trusts."""

import os
import ssl
from collections.abc import Callable
from functools import cache
from pathlib import Path

_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def trusted_certificates(
    defaults: Callable[[], ssl.SSLContext] = ssl.create_default_context,
) -> ssl.SSLContext:
    """An HTTP library's `defaults`, and what the variables name. Raises `ValueError` for a bad variable."""
    return _load(defaults, *map(os.environ.get, _VARIABLES))


@cache
def _load(
    defaults: Callable[[], ssl.SSLContext], file: str | None, folder: str | None, *bundles: str | None
) -> ssl.SSLContext:
    """Cached, because loading the certificates blocks for tens of milliseconds."""
    place = file
    try:
        # Every library reads SSL_CERT_FILE by itself, but some then skip SSL_CERT_DIR.
        context = defaults()
        if folder:
            context.load_verify_locations(capath=folder)
        for place in filter(None, bundles):
            if Path(place).is_dir():
                context.load_verify_locations(capath=place)
            else:
                context.load_verify_locations(cafile=place)
    except OSError as error:
        raise ValueError(f"the CA bundle {place} can't be loaded: {error}") from None
    return context
