"""OpenAI's Responses."""

from collections import Counter
from collections.abc import Iterator, Sequence

from passgate.host.json_text import as_text
from passgate.models import wire
from passgate.models.results import read_result
from passgate.models.usage import read_usage
from passgate.models.wire import Call, Event, Json, ModelTurn, Result, Said, ToolSpec
from passgate.records import Role
from passgate.suite.model_config import Api

API = Api.OPENAI_RESPONSES
PATH = "/responses"
RESUMES_BY = ("starting_after", "sequence_number")

_ROLES = {"system": Role.SYSTEM, "developer": Role.SYSTEM, "user": Role.USER}
_ARGUMENT_KEYS = ("arguments", "input", "action", "operation", "code")
_FAILURES = {"max_output_tokens": wire.CUT_OFF, "content_filter": wire.FILTERED}
_SEARCHES = {"web_search_call": "web_searches", "file_search_call": "storage_searches"}
_Step = tuple[str, Json]


def request(system: str | None, messages: list[Json], tools: Sequence[ToolSpec]) -> Json:
    body: Json = {"input": list(messages)}
    if system:
        body["instructions"] = system
    if tools:
        # Strict mode, the default here, would turn optional parameters into required ones.
        body["tools"] = [{"type": "function", **tool._asdict(), "strict": False} for tool in tools]
    return body


def follow_up(reply: Json, results: Sequence[Result]) -> list[Json]:
    identifiers = iter(result.call_id for result in results)
    repeated = [
        item
        | {"call_id": next(identifiers), "arguments": wire.valid_arguments(item.get("arguments"))}
        if _is_call(item) and not _is_hosted(item, reply)
        else item
        for item in reply["output"]
    ]
    return repeated + [
        {"type": "function_call_output", "call_id": result.call_id, "output": result.text}
        for result in results
    ]


def history(request: Json) -> Iterator[Said | Result]:
    if request.get("instructions"):
        yield Said(Role.SYSTEM, wire.text_of(request["instructions"]))
    items = request.get("input") or []
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        if _is_result(item):
            yield _result(item)
        elif role := _ROLES.get(item.get("role", "")):
            yield Said(role, wire.text_of(item.get("content")))


def read(reply: Json) -> ModelTurn:
    messages = [item for item in reply["output"] if item["type"] == "message"]
    # A model may comment on its work before it answers.
    answers = [item for item in messages if item.get("phase") != "commentary"] or messages
    calls = [item for item in reply["output"] if _is_call(item)]
    return ModelTurn(
        text="".join(wire.text_of(item.get("content")) for item in answers),
        calls=[_call(item, reply) for item in calls],
        usage=read_usage(reply.get("usage") or {}, seen=_searches(calls)),
        results=[
            _result(item)
            if _is_result(item)
            else read_result(item.get("id"), item.get("output"), _failed(item))
            for item in reply["output"]
            if _is_result(item) or _holds_its_result(item)
        ],
        failure=_failure(reply, messages),
        pending=str(reply["id"]) if _is_pending(reply) else None,
    )


def _is_pending(reply: Json) -> bool:
    # Some servers leave the status of a finished reply as it began.
    begun = reply.get("status") in ("queued", "in_progress")
    return begun and bool(reply.get("background") or not reply["output"])


def unfinished(reply: Json) -> Json:
    return reply | {"status": "in_progress", "output": [], "usage": None}


def announced(payload: Json) -> Json:
    reply: Json = payload["response"]
    return reply


def _failure(reply: Json, messages: Sequence[Json]) -> str | None:
    if reply.get("status") == "incomplete":
        reason = (reply.get("incomplete_details") or {}).get("reason")
        return _FAILURES.get(reason or "", "the model's reply is incomplete")
    parts = (part for item in messages for part in item.get("content") or ())
    refused = any(isinstance(part, dict) and part.get("type") == "refusal" for part in parts)
    return wire.REFUSED if refused else None


def _is_result(item: Json) -> bool:
    return bool((item.get("type") or "").endswith("_call_output"))


def _holds_its_result(item: Json) -> bool:
    return _is_call(item) and item["type"] != "function_call" and "call_id" not in item


def _is_hosted(call: Json, reply: Json) -> bool:
    answered = (item.get("call_id") for item in reply["output"] if _is_result(item))
    return _holds_its_result(call) or call.get("call_id") in answered


def _result(item: Json) -> Result:
    output = item.get("output")
    failed: bool | None = _failed(item) or None
    if item["type"] == "shell_call_output" and isinstance(output, list):
        outcomes = [each.get("outcome") or {} for each in output]
        failed = failed or any(each.get("exit_code") != 0 for each in outcomes)
    elif item["type"] == "apply_patch_call_output":
        failed = bool(failed)
    return read_result(item.get("call_id"), output, failed)


def _is_call(item: Json) -> bool:
    return bool(item["type"].endswith("_call"))


def _failed(item: Json) -> bool:
    return bool(item.get("error")) or item.get("status") == "failed"


def _call(item: Json, reply: Json) -> Call:
    arguments = next((item[key] for key in _ARGUMENT_KEYS if key in item), None)
    name = item.get("name") or item["type"].removesuffix("_call")
    identifier = item.get("call_id", item.get("id"))
    return wire.read_call(identifier, name, arguments, hosted=_is_hosted(item, reply))


def _searches(calls: Sequence[Json]) -> Counter[str]:
    """Opening a page is a call of the same type as a search, but has no fee."""
    return Counter(
        _SEARCHES[each["type"]]
        for each in calls
        if each["type"] in _SEARCHES and (each.get("action") or {}).get("type") in ("search", None)
    )


def compose(identifier: str, text: str, calls: Sequence[Call]) -> Json:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    message = {
        "type": "message",
        "id": f"msg_{identifier}",
        "role": "assistant",
        "content": content,
    }
    items: list[Json] = [message] if text or not calls else []
    items += map(_call_item, calls)
    return {
        "id": identifier,
        "object": "response",
        "created_at": 0,
        "model": "scripted",
        "status": "completed",
        "output": [item | {"status": "completed"} for item in items],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": 0,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": 0,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 0,
        },
    }


def _call_item(call: Call) -> Json:
    """Only a custom tool takes plain text."""
    item = {"call_id": call.id, "name": call.name}
    if isinstance(call.args, str):
        return {"type": "custom_tool_call", "id": f"ctc_{call.id}", **item, "input": call.args}
    return {"type": "function_call", "id": f"fc_{call.id}", **item, "arguments": as_text(call.args)}


def events(reply: Json) -> Iterator[Event]:
    opening = unfinished(reply)
    steps: list[_Step] = [(name, {"response": opening}) for name in ("created", "in_progress")]
    for index, item in enumerate(reply["output"]):
        steps += [(name, fields | {"output_index": index}) for name, fields in _item_steps(item)]
    ending = "incomplete" if reply.get("status") == "incomplete" else "completed"
    for number, (name, fields) in enumerate([*steps, (ending, {"response": reply})]):
        yield Event.typed(f"response.{name}", sequence_number=number, **fields)


def _item_steps(item: Json) -> Iterator[_Step]:
    owner = {"item_id": item.get("id", item.get("call_id"))}
    if item["type"] == "function_call":
        arguments = as_text(item.get("arguments") or "")
        yield "output_item.added", {"item": item | {"arguments": ""}}
        for piece in wire.halves(arguments):
            yield "function_call_arguments.delta", owner | {"delta": piece}
        yield "function_call_arguments.done", owner | {"name": item["name"], "arguments": arguments}
    elif item["type"] == "message":
        yield "output_item.added", {"item": item | {"content": []}}
        for index, part in enumerate(item["content"]):
            yield from _part_steps(part, owner | {"content_index": index})
    else:
        yield "output_item.added", {"item": item}
    yield "output_item.done", {"item": item}


def _part_steps(part: Json, place: Json) -> Iterator[_Step]:
    if part["type"] == "output_text":
        yield "content_part.added", place | {"part": part | {"text": ""}}
        for piece in wire.halves(part["text"]):
            yield "output_text.delta", place | {"delta": piece, "logprobs": []}
        yield "output_text.done", place | {"text": part["text"], "logprobs": []}
    else:
        yield "content_part.added", place | {"part": part}
    yield "content_part.done", place | {"part": part}


def relayed(event: Event, request: Json) -> list[Event]:
    return [event]


def is_blank(payload: Json) -> bool:
    if item := payload.get("item"):
        return item["type"] == "message" and not wire.text_of(item.get("content"))
    return not (payload.get("delta") or (payload.get("part") or payload).get("text"))


def finishes(payload: Json) -> bool:
    return False


def closes(event: Event, payload: Json) -> bool:
    return payload.get("type") in ("response.completed", "response.incomplete")


def assemble(payloads: Sequence[Json]) -> Json:
    reply: Json = payloads[-1]["response"]
    done = [each["item"] for each in payloads if each.get("type") == "response.output_item.done"]
    return reply | {"output": reply.get("output") or done}
