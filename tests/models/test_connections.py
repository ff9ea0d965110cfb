"""Proxies, and replies that are not HTTP."""

import asyncio

import httpx
import pytest

from passgate.errors import UsageError
from passgate.models.connections import Connections


def exchange(reply, url, before=lambda address: None):
    """The request's head as a loopback server got it. `{}` in `url` is that server."""
    heads = []

    async def answer(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(reply)
        writer.close()
        await writer.wait_closed()

    async def run():
        async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
            address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            before(address)
            request = httpx.Request("GET", url.format(address))
            connections = Connections(request.url, 10)
            try:
                async with connections.send(request) as response:
                    await response.aread()
            finally:
                await connections.aclose()

    asyncio.run(run())
    return heads[0]


@pytest.fixture
def set_proxy(monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    return lambda value: monkeypatch.setenv("http_proxy", value)


def test_a_request_goes_through_the_proxy_with_its_password(set_proxy):
    reply = b"HTTP/1.1 204 No Content\r\n\r\n"
    head = exchange(reply, "http://{}/v1", lambda address: set_proxy(f"http://u:pw@{address}"))
    assert head.startswith("GET http://127.0.0.1:")
    assert "Proxy-Authorization: Basic dTpwdw==" in head


@pytest.mark.parametrize("proxy", ["127.0.0.1:1", "socks5://u:hunter2@127.0.0.1:1"])
def test_another_kind_of_proxy_is_refused(set_proxy, proxy):
    set_proxy(proxy)
    with pytest.raises(UsageError, match=r"must start with http:// or https://$"):
        Connections(httpx.URL("http://127.0.0.1:1"), 10)


def test_a_reply_that_is_not_http_is_not_quoted_as_it_may_hold_part_of_a_key():
    with pytest.raises(httpx.TransportError, match=r"^its reply is not valid HTTP$"):
        exchange(b"HTTP/1.1 200 OK\r\nbad header sk-secret\r\n\r\n", "http://{}/v1")
