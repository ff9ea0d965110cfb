"""Measure what the gateway adds to a request, beside a direct call to the same provider.

The provider, the gateway and the client are three processes on loopback, as they are in a run.
The client sends one request at a time, to each in turn. A run is the median of one wire format,
plain or streamed.
"""

import argparse
import asyncio
import http.client
import json
import multiprocessing
import statistics
import sys
import time
from contextlib import AsyncExitStack, aclosing, closing

from aiohttp import web
from harness import Table

from passgate.host.deadline import Deadline
from passgate.models.formats import anthropic, chat, responses
from passgate.models.gateway import open_gateway
from passgate.models.provider import Providers
from passgate.models.session import REQUEST_LIMIT, Session
from passgate.models.waiting import Waits
from passgate.models.wire import Call, Result, ToolSpec
from passgate.suite.endpoints import Endpoint
from passgate.suite.model_config import ModelConfig

FORMATS = {wire.API: wire for wire in (chat, responses, anthropic)}
LIMIT_MS = 5
WARM_UP = 20
TOOL = ToolSpec("read_file", "Read a file.", {"type": "object", "properties": {}})


def path_of(wire):
    return "/v1" + wire.PATH.removeprefix("/v1")


def reply_of(wire, number=0):
    return wire.compose("reply", "Let me look.", [Call(f"call_{number}", TOOL.name, {"path": "a"})])


def request_of(wire, stream):
    """A conversation of five tool calls, about 12 KB."""
    messages = [{"role": "user", "content": "Read the files."}]
    for number in range(5):
        result = Result(f"call_{number}", "some text " * 200, None, False)
        messages += wire.follow_up(reply_of(wire, number), [result])
    return json.dumps(wire.request("Be brief.", messages, [TOOL]) | {"stream": stream}).encode()


def answering(wire):
    plain = json.dumps(reply_of(wire))
    events = [event.encode() for event in wire.events(reply_of(wire))]

    async def answer(request):
        if not (await request.json())["stream"]:
            return web.json_response(text=plain)
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for event in events:
            await response.write(event)
        return response

    return answer


async def serve_provider(pipe):
    application = web.Application()
    application.add_routes(web.post(path_of(wire), answering(wire)) for wire in FORMATS.values())
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    pipe.send(f"127.0.0.1:{runner.addresses[0][1]}")
    await asyncio.Event().wait()


async def serve_gateway(pipe, provider_host):
    async with AsyncExitStack() as stack:
        gateways = {}
        for api in FORMATS:
            endpoint = Endpoint(ModelConfig(api=api), "m", f"http://{provider_host}/v1", "k" * 40)
            providers = await stack.enter_async_context(aclosing(Providers([endpoint])))
            for stream in (False, True):
                session = Session(providers.for_trial(Waits(Deadline(3600))))
                gateway = await stack.enter_async_context(open_gateway())
                await stack.enter_async_context(gateway.serving(session))
                gateways[api, stream] = gateway.url.removeprefix("http://"), gateway.key
        pipe.send(gateways)
        await asyncio.Event().wait()


def run(serve, *arguments):
    asyncio.run(serve(*arguments))


def start(serve, *arguments):
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=run, args=(serve, theirs, *arguments), daemon=True).start()
    return ours.recv()


def timed(connection, path, body, key):
    started = time.perf_counter()
    connection.request("POST", path, body, {"x-api-key": key})
    response = connection.getresponse()
    content = response.read()
    milliseconds = (time.perf_counter() - started) * 1000
    assert response.status == 200 and TOOL.name.encode() in content, content
    return milliseconds


def medians(hosts, request, count):
    with (
        closing(http.client.HTTPConnection(hosts[0])) as direct,
        closing(http.client.HTTPConnection(hosts[1])) as through,
    ):
        pairs = [
            (timed(direct, *request), timed(through, *request)) for _ in range(WARM_UP + count)
        ]
    return [statistics.median(times) for times in zip(*pairs[WARM_UP:], strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=500, help="for each run (default: 500)")
    count = parser.parse_args().requests
    if not 0 < count <= REQUEST_LIMIT - WARM_UP:
        parser.error(f"--requests must be from 1 to {REQUEST_LIMIT - WARM_UP}")
    provider = start(serve_provider)
    gateways = start(serve_gateway, provider)
    added, table = [], Table()
    for (api, stream), (gateway, key) in gateways.items():
        request = path_of(FORMATS[api]), request_of(FORMATS[api], stream), key
        direct, through = medians((provider, gateway), request, count)
        added.append(through - direct)
    table.add("The gateway's part of a 12 KB request", added, "ms", LIMIT_MS)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
