"""A provider of Iris's own, which sends spans in batches over OTLP/HTTP."""

import asyncio
import logging
from base64 import b64encode
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from iris_domain.ports.tracing import Attributes, Span, SpanKind
from iris_network.proxies import needs_bypass
from iris_otel.exporter import OpenTelemetryExporter
from iris_threads import call_user_code

if TYPE_CHECKING:
    import requests
    from opentelemetry.sdk.trace import TracerProvider

# They write the endpoint's query, which may be a credential.
_LOGGERS = ("opentelemetry.exporter.otlp.proto.http.trace_exporter", "urllib3.connectionpool")
# With content, a span may be over 100 KB, and collectors limit a request's size.
_BATCH_SPANS = 64


class OtlpExporter:
    def __init__(
        self,
        endpoint: str,
        headers: Mapping[str, str],
        service_name: str,
        timeout_seconds: float,
        mask: Callable[[str], str],
    ) -> None:
        url, self._headers = urlsplit(endpoint), dict(headers)
        if url.username:
            login = b64encode(f"{unquote(url.username)}:{unquote(url.password or '')}".encode()).decode()
            self._headers.setdefault("Authorization", f"Basic {login}")
        path = url.path if url.path.strip("/") else "/v1/traces"
        self._url = url._replace(netloc=url.netloc.rpartition("@")[2], path=path).geturl()
        self._service_name, self._seconds, self._mask = service_name, timeout_seconds, mask
        self._provider: TracerProvider | None = None

    async def aprepare(self) -> None:
        await asyncio.to_thread(import_module, "opentelemetry.exporter.otlp.proto.http.trace_exporter")

    def span(self, name: str, kind: SpanKind, attributes: Attributes) -> AbstractContextManager[Span]:
        if self._provider is None:
            self._provider = self._connect()
            self._spans = OpenTelemetryExporter(self._provider)
        return self._spans.span(name, kind, attributes)

    async def aclose(self) -> None:
        """What hasn't been sent by the time limit is lost."""
        provider, self._provider = self._provider, None
        if provider:
            with suppress(TimeoutError):
                await asyncio.wait_for(call_user_code(self._shut_down, provider), self._seconds)

    def _connect(self) -> "TracerProvider":
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        for name in _LOGGERS:
            logging.getLogger(name).addFilter(self._masking)
        # A session is given only where needed, since it replaces OpenTelemetry's credential provider.
        session = _direct_session() if needs_bypass(self._url) else None
        sender = OTLPSpanExporter(self._url, headers=self._headers, timeout=self._seconds, session=session)
        resource = Resource.create({"service.name": self._service_name})
        provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        provider.add_span_processor(BatchSpanProcessor(sender, max_export_batch_size=_BATCH_SPANS))
        return provider

    def _shut_down(self, provider: "TracerProvider") -> None:
        provider.shutdown()
        for name in _LOGGERS:
            logging.getLogger(name).removeFilter(self._masking)

    def _masking(self, record: logging.LogRecord) -> bool:
        if (masked := self._mask(text := record.getMessage())) != text:
            record.msg, record.args, record.exc_info = masked, None, None
        return True


def _direct_session() -> "requests.Session":
    import requests

    # `trust_env = False` would also drop the certificates that the variables name.
    class DirectSession(requests.Session):
        def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
            return super().send(request, **options | {"proxies": {}})

    return DirectSession()
