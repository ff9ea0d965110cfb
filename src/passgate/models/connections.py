"""The one place where HTTP connections to a provider or a service are made."""

import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
from aiohttp.http import HttpProcessingError
from yarl import URL

from passgate.blame.refusals import Cause, Refusal
from passgate.errors import UsageError
from passgate.host.files import MEGABYTE

REPLY_LIMIT = 32 * MEGABYTE
_CONNECT_SECONDS = 10
_HEADER_LIMIT = 100_000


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
    """aiohttp carries the bytes, in a third of the time that httpx's own transport takes.

    No redirect can carry the key elsewhere, and no cookie passes from one trial to the next.
    """

    def __init__(self, url: httpx.URL, patience: float | None, *, direct: bool = False) -> None:
        proxies = {} if direct or proxy_bypass(url.host) else getproxies()
        self._proxy = proxies.get(url.scheme) or proxies.get("all")
        if self._proxy and not self._proxy.startswith(("http://", "https://")):
            raise UsageError(
                "the proxy settings are unusable: its address must start with http:// or https://"
            )
        # Loading the certificates is slow. A context without them trusts no server.
        is_plain = url.scheme == "http" and not (self._proxy or "").startswith("https")
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_plain else trusted()
        self._patience = patience
        self._session: aiohttp.ClientSession | None = None

    @asynccontextmanager
    async def send(self, request: httpx.Request) -> AsyncIterator[httpx.Response]:
        """Raises httpx.TransportError, as the response does when it is read."""
        self._session = self._session or self._new_session()
        with _translated():
            reply = await self._session.request(
                request.method,
                URL(str(request.url), encoded=True).with_user(None),
                headers=request.headers.multi_items(),
                data=request.content or None,
                allow_redirects=False,
                proxy=self._proxy,
            )
        try:
            yield httpx.Response(reply.status, headers=reply.raw_headers, stream=_Limited(reply))
        finally:
            reply.release()

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    def _new_session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._tls, limit=0),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=self._patience),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("accept", "accept-encoding", "content-type", "user-agent"),
            auto_decompress=False,
            max_line_size=_HEADER_LIMIT,
            max_field_size=_HEADER_LIMIT,
        )


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except aiohttp.ClientHttpProxyError as error:
        # Its own text holds the proxy's address, and with that any password.
        raise httpx.ProxyError(f"the proxy answered {error.status}") from None
    except (aiohttp.ClientResponseError, HttpProcessingError):
        # Their texts quote the reply cut short, and a part of a key would not be redacted.
        raise httpx.RemoteProtocolError("its reply is not valid HTTP") from None
    except aiohttp.InvalidURL:
        raise httpx.TransportError("its address or the proxy's is not valid") from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise httpx.TransportError(str(error) or type(error).__name__) from None


class _Limited(httpx.AsyncByteStream):
    def __init__(self, reply: aiohttp.ClientResponse) -> None:
        self._reply = reply

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        while True:
            with _translated():
                chunk = await self._reply.content.readany()
            if not chunk:
                return
            size += len(chunk)
            if size > REPLY_LIMIT:
                limit = REPLY_LIMIT // MEGABYTE
                raise Refusal(Cause.OUTAGE, f"the provider's reply is longer than {limit} MB")
            yield chunk
