"""Anthropic's Messages."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from passgate.blame.refusals import BROKEN_CALL
from passgate.host.json_text import as_text
from passgate.models import wire
from passgate.models.results import read_result
from passgate.models.usage import read_usage
from passgate.models.wire import Call, Event, Json, ModelTurn, Result, Said, ToolSpec
from passgate.records import Role
from passgate.suite.model_config import Api

API = Api.ANTHROPIC
PATH = "/v1/messages"

_ROLES = {"system": Role.SYSTEM, "user": Role.USER}
_FAILURES = {
    "model_context_window_exceeded": "the agent overflowed the model's context",
    "schema_enforcement_failed": BROKEN_CALL,
    "max_tokens": wire.CUT_OFF,
    "refusal": wire.REFUSED,
}
_STREAMED_TEXTS = ("text", "thinking", "signature")


def request(system: str | None, messages: list[Json], tools: Sequence[ToolSpec]) -> Json:
    body: Json = {"messages": list(messages)}
    if system:
        body["system"] = system
    if tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in tools
        ]
    return body


def follow_up(reply: Json, results: Sequence[Result]) -> list[Json]:
    identifiers = iter(result.call_id for result in results)
    repeated = [
        block
        | {"id": next(identifiers), "input": wire.parse(wire.valid_arguments(block.get("input")))}
        if block["type"] == "tool_use"
        else block
        for block in reply["content"]
    ]
    answers = [
        {"type": "tool_result", "tool_use_id": r.call_id, "content": r.text, "is_error": r.is_error}
        for r in results
    ]
    said: list[Json] = [{"role": "assistant", "content": repeated}]
    return [*said, {"role": "user", "content": answers}] if answers else said


def history(request: Json) -> Iterator[Said | Result]:
    if request.get("system"):
        yield Said(Role.SYSTEM, wire.text_of(request["system"]))
    for message in request["messages"]:
        if role := _ROLES.get(message["role"]):
            content = message["content"]
            if not isinstance(content, str):
                yield from results_in(content)
            yield Said(role, wire.text_of(content))


def read(reply: Json) -> ModelTurn:
    blocks = reply["content"]
    return ModelTurn(
        text=wire.text_of(blocks),
        calls=[_call(block) for block in blocks if _is_call(block)],
        usage=read_usage(reply.get("usage") or {}, cache_apart=True),
        results=list(results_in(blocks)),
        failure=_FAILURES.get(reply.get("stop_reason") or ""),
        paused=reply.get("stop_reason") == "pause_turn",
    )


def _call(block: Json) -> Call:
    hosted = block["type"] != "tool_use"
    return wire.read_call(block.get("id"), block.get("name"), block.get("input"), hosted=hosted)


def _is_call(block: Json) -> bool:
    # The tools that the provider runs have types such as server_tool_use.
    return bool(block["type"].endswith("tool_use"))


def results_in(blocks: Sequence[Json]) -> Iterator[Result]:
    for block in blocks:
        if block["type"].endswith("tool_result"):
            content = block.get("content")
            kind = content.get("type", "") if isinstance(content, dict) else ""
            failed = kind.endswith("tool_result_error") or block.get("is_error")
            yield read_result(block.get("tool_use_id"), content, failed)


def compose(identifier: str, text: str, calls: Sequence[Call]) -> Json:
    blocks: list[Json] = [{"type": "text", "text": text}] if text or not calls else []
    blocks += [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.args} for c in calls]
    return {
        "id": identifier,
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": blocks,
        "stop_reason": "tool_use" if calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }


def events(reply: Json) -> Iterator[Event]:
    yield Event.typed("message_start", message=reply | {"content": [], "stop_reason": None})
    for index, block in enumerate(reply["content"]):
        emptied: Json = {key: "" for key in _STREAMED_TEXTS if key in block}
        if _is_call(block):
            emptied["input"] = {}
        yield Event.typed("content_block_start", index=index, content_block=block | emptied)
        for delta in _deltas(block):
            yield Event.typed("content_block_delta", index=index, delta=delta)
        yield Event.typed("content_block_stop", index=index)
    ending = {key: reply.get(key) for key in ("stop_reason", "stop_sequence")}
    yield Event.typed("message_delta", delta=ending, usage=reply.get("usage") or {})
    yield Event.typed("message_stop")


def _deltas(block: Json) -> Iterator[Json]:
    for key in ("text", "thinking"):
        for piece in wire.halves(block.get(key) or ""):
            yield {"type": f"{key}_delta", key: piece}
    if block.get("signature"):
        yield {"type": "signature_delta", "signature": block["signature"]}
    if _is_call(block):
        for piece in wire.halves(as_text(block.get("input") or {})):
            yield {"type": "input_json_delta", "partial_json": piece}


def relayed(event: Event, request: Json) -> list[Event]:
    return [event]


def is_blank(payload: Json) -> bool:
    if payload.get("type") not in ("content_block_start", "content_block_delta"):
        return True
    return bool((payload.get("content_block") or payload["delta"]).get("text") == "")


def finishes(payload: Json) -> bool:
    return payload.get("type") == "message_delta" and bool(payload["delta"].get("stop_reason"))


def closes(event: Event, payload: Json) -> bool:
    return payload.get("type") == "message_stop"


def assemble(payloads: Sequence[Json]) -> Json:
    reply: Json = {}
    blocks: dict[int, Json] = {}
    deltas: dict[int, list[Json]] = defaultdict(list)
    for payload in payloads:
        match payload.get("type"):
            case "message_start":
                reply = dict(payload["message"])
            case "content_block_start":
                blocks[payload["index"]] = payload["content_block"]
            case "content_block_delta":
                deltas[payload["index"]].append(payload["delta"])
            case "message_delta":
                # Its counts are totals so far, not increments.
                counts = {key: n for key, n in (payload.get("usage") or {}).items() if n}
                reply |= {key: payload[key] for key in payload.keys() & {"input_transformations"}}
                reply |= payload["delta"] | {"usage": (reply.get("usage") or {}) | counts}
    return reply | {"content": [_whole(block, deltas[index]) for index, block in blocks.items()]}


def _whole(start: Json, deltas: Sequence[Json]) -> Json:
    block = dict(start)
    for key in _STREAMED_TEXTS:
        if pieces := [delta[key] for delta in deltas if key in delta]:
            block[key] = (block.get(key) or "") + "".join(pieces)
    if citations := [delta["citation"] for delta in deltas if "citation" in delta]:
        block["citations"] = citations
    if arguments := "".join(delta.get("partial_json", "") for delta in deltas):
        block["input"] = wire.read_call(None, None, arguments).args
    return block
