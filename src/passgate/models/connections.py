"""The one place where HTTP connections to a provider or a service are made."""

import ssl
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from urllib.request import getproxies, proxy_bypass

import httpx

from passgate.blame.refusals import Cause, Refusal
from passgate.errors import UsageError
from passgate.host.files import MEGABYTE

REPLY_LIMIT = 32 * MEGABYTE
_CONNECT_SECONDS = 10


def trusted() -> ssl.SSLContext:
    """SSL_CERT_FILE or SSL_CERT_DIR, or else the system's store, as in the official SDKs."""
    # A run that only reaches loopback need not load it.
    from httpcore2 import default_ssl_context

    try:
        return default_ssl_context()
    except OSError as error:
        message = f"the certificates in SSL_CERT_FILE or SSL_CERT_DIR are unusable: {error}"
        raise UsageError(message) from error


class Connections:
    """One small pool for each request in flight, as httpx is slow with many requests in one.

    These are httpx's transports and not its clients: no redirect can carry the key elsewhere, no
    cookie passes from one trial to the next, and a request costs less.
    """

    def __init__(self, url: httpx.URL, patience: float | None, *, direct: bool = False) -> None:
        proxies = {} if direct or proxy_bypass(url.host) else getproxies()
        self._proxy = proxies.get(url.scheme) or proxies.get("all")
        self._timeout = httpx.Timeout(patience, connect=_CONNECT_SECONDS).as_dict()
        # Loading the certificates is slow. A context without them trusts no server.
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if url.scheme == "http" else trusted()
        try:
            self._idle = [self._new()]
        except (ImportError, OSError, ValueError) as error:
            raise UsageError(f"the proxy settings are unusable: {error}") from error

    @asynccontextmanager
    async def send(self, request: httpx.Request) -> AsyncIterator[httpx.Response]:
        request.extensions = {"timeout": self._timeout}
        transport = self._idle.pop() if self._idle else self._new()
        try:
            response = await transport.handle_async_request(request)
            assert isinstance(response.stream, httpx.AsyncByteStream)
            response.stream = _Limited(response.stream)
            async with aclosing(response.stream):
                yield response
        finally:
            self._idle.append(transport)

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    def _new(self) -> httpx.AsyncHTTPTransport:
        return httpx.AsyncHTTPTransport(verify=self._tls, proxy=self._proxy)


class _Limited(httpx.AsyncByteStream):
    def __init__(self, stream: httpx.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > REPLY_LIMIT:
                limit = REPLY_LIMIT // MEGABYTE
                raise Refusal(Cause.OUTAGE, f"the provider's reply is longer than {limit} MB")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
