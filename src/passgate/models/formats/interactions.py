"""Google's Interactions. A reply is a list of steps, which a later request may name by its id."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from passgate.models import wire
from passgate.models.formats import gemini
from passgate.models.results import read_result
from passgate.models.wire import Call, Event, Json, ModelTurn, Result, Said, ToolSpec
from passgate.records import Role, Usage
from passgate.suite.model_config import Api

API = Api.GEMINI_INTERACTIONS
PATH = "/v1beta/interactions"
RESUMES_BY = ("last_event_id", "event_id")
_COMPLETED = "interaction.completed"
_DONE = Event("done", "[DONE]")

_ROLES = {"user_input": Role.USER, "system_input": Role.SYSTEM}
_CONTENT = ("text", "image", "audio", "video", "document")
_ANSWERS = ("completed", "requires_action")
_FAILURES = {
    # Google's client goes on by itself from the second, and so recovers.
    **dict.fromkeys(("incomplete", "requires_continuation"), wire.CUT_OFF),
    "budget_exceeded": "the model used up the tokens that the request allowed",
}
_MEDIA_COUNTS = {
    "input_tokens_by_modality": "input_{}_tokens",
    "tool_use_tokens_by_modality": "input_{}_tokens",
    "cached_tokens_by_modality": "cache_{}_read_tokens",
    "output_tokens_by_modality": "output_{}_tokens",
}


def request(system: str | None, messages: list[Json], tools: Sequence[ToolSpec]) -> Json:
    steps = [
        _saying("model_output" if each["role"] == "assistant" else "user_input", each["content"])
        if "role" in each
        else each
        for each in messages
    ]
    body: Json = {"input": steps, "store": False}
    if system:
        body["system_instruction"] = system
    if tools:
        body["tools"] = [{"type": "function", **tool._asdict()} for tool in tools]
    return body


def _saying(kind: str, text: str) -> Json:
    return {"type": kind, "content": [{"type": "text", "text": text}]}


def follow_up(reply: Json, results: Sequence[Result]) -> list[Json]:
    steps, answers, waiting = list(_made(reply)), [], iter(results)
    for index, step in enumerate(steps):
        if _is_call(step) and not _is_hosted(step, steps):
            result = next(waiting)
            steps[index] = step | {"id": result.call_id}
            answer = {"type": "function_result", "call_id": result.call_id, "name": step["name"]}
            answers.append(answer | {"result": result.text, "is_error": result.is_error})
    return steps + answers


def history(request: Json) -> Iterator[Said | Result]:
    if request.get("system_instruction"):
        yield Said(Role.SYSTEM, wire.text_of(request["system_instruction"]))
    given = request.get("input", []) if "continuation_token" in request else request["input"]
    for step in steps_of(given):
        if step["type"] == "function_result":
            yield read_step_result(step)
        elif role := _ROLES.get(step["type"]):
            yield Said(role, wire.text_of(step.get("content")))


def steps_of(given: Any) -> list[Json]:
    """An input is steps, or else what the user says: a text, or blocks of content."""
    if isinstance(given, str):
        return [_saying("user_input", given)]
    items: list[Json] = given if isinstance(given, list) else [given]
    is_content = all(each["type"] in _CONTENT for each in items)
    return [{"type": "user_input", "content": items}] if items and is_content else items


def read(reply: Json) -> ModelTurn:
    steps, status = _made(reply), reply["status"]
    outputs = [each for each in steps if each["type"] == "model_output"]
    is_pending = status in ("queued", "in_progress")
    fault = None if is_pending or status in (*_ANSWERS, *_FAILURES) else wire.ended_with(status)
    return ModelTurn(
        text="".join(wire.text_of(each.get("content")) for each in outputs),
        calls=[read_step_call(e, hosted=_is_hosted(e, steps)) for e in steps if _is_call(e)],
        results=[read_step_result(each) for each in steps if each["type"].endswith("_result")],
        usage=_usage(reply, steps),
        failure=_FAILURES.get(status),
        fault=fault,
        pending=str(reply["id"]) if is_pending else None,
    )


def _made(reply: Json) -> list[Json]:
    """A reply that is fetched by its id starts with its input. Google's agents answer their own
    calls, so only after a model's does a function's result end that."""
    if "outputs" in reply:
        raise ValueError("an earlier revision of the format, whose calls would go unseen")
    steps: list[Json] = reply.get("steps") or []
    inputs = {*_ROLES, *(() if reply.get("agent") else ["function_result"])}
    start = max((n for n, each in enumerate(steps, 1) if each["type"] in inputs), default=0)
    return steps[start:]


def _is_call(step: Json) -> bool:
    # That one is how the model looks at a video, and no tool that it was offered.
    return bool(step["type"].endswith("_call") and step["type"] != "processing_call")


def _is_hosted(call: Json, steps: Sequence[Json]) -> bool:
    answered = (each["call_id"] for each in steps if "call_id" in each)
    return call["type"] != "function_call" or call.get("id") in answered


def read_step_call(step: Json, *, hosted: bool = False) -> Call:
    name = step.get("name") or step["type"].removesuffix("_call")
    return wire.read_call(step.get("id"), name, step.get("arguments"), hosted=hosted)


def read_step_result(step: Json) -> Result:
    result = step.get("result")
    failed = bool(step.get("is_error"))
    if step["type"] == "url_context_result":
        failed |= any(each.get("status") not in ("success", None) for each in result or ())
    # Few agents set the flag, so their results are also judged by how they look.
    is_own = step["type"] == "function_result"
    return read_result(step.get("call_id"), result, failed or (None if is_own else False))


def _usage(reply: Json, steps: Sequence[Json]) -> Usage | None:
    usage = {key: each for key, each in (reply.get("usage") or {}).items() if each is not None}
    if "total_input_tokens" not in usage:
        return None
    searches = [read_step_call(e).args for e in steps if e["type"] == "google_search_call"]
    counted = (e for e in usage.get("grounding_tool_count", ()) if e.get("type") == "google_search")
    queries = sum(each.get("count", 0) for each in counted) or sum(
        bool(query) for each in searches for query in each.get("queries") or ()
    )
    details = Counter(web_searches=gemini.paid_searches(queries, reply.get("model") or ""))
    for key, name in _MEDIA_COUNTS.items():
        for each in usage.get(key, ()):
            if medium := gemini.MEDIA.get(each.get("modality", "").upper()):
                details[name.format(medium)] += each.get("tokens", 0)
    return Usage(
        input_tokens=usage["total_input_tokens"] + usage.get("total_tool_use_tokens", 0),
        output_tokens=usage.get("total_output_tokens", 0) + usage.get("total_thought_tokens", 0),
        cached_tokens=usage.get("total_cached_tokens", 0),
        details=+details,
    )


def compose(identifier: str, text: str, calls: Sequence[Call]) -> Json:
    steps = [_saying("model_output", text)] if text or not calls else []
    steps += (
        {"type": "function_call", "id": call.id, "name": call.name, "arguments": call.args}
        for call in calls
    )
    return {
        "id": identifier,
        "object": "interaction",
        "model": "scripted",
        "status": "requires_action" if calls else "completed",
        "steps": steps,
        "usage": {"total_input_tokens": 0, "total_output_tokens": 0, "total_tokens": 0},
    }


def unfinished(reply: Json) -> Json:
    return {key: reply[key] for key in ("id", "object", "model", "agent") if key in reply} | {
        "status": "in_progress"
    }


def announced(payload: Json) -> Json:
    reply: Json = payload["interaction"]
    return reply


def events(reply: Json) -> Iterator[Event]:
    listed: list[tuple[str, Json]] = [("interaction.created", {"interaction": unfinished(reply)})]
    for index, step in enumerate(_made(reply)):
        start, deltas = _in_pieces(step)
        listed.append(("step.start", {"index": index, "step": start}))
        listed += (("step.delta", {"index": index, "delta": each}) for each in deltas)
        listed.append(("step.stop", {"index": index}))
    whole = {key: value for key, value in reply.items() if key != "steps"}
    for number, (name, fields) in enumerate([*listed, (_COMPLETED, {"interaction": whole})]):
        yield Event(name, wire.dump({"event_type": name, "event_id": str(number), **fields}))


def _in_pieces(step: Json) -> tuple[Json, list[Json]]:
    if step["type"] == "function_call":
        pieces = wire.halves(wire.dump(step.get("arguments") or {}))
        deltas = [{"type": "arguments_delta", "arguments": each} for each in pieces]
        return step | {"arguments": {}}, deltas
    if step["type"] == "thought":
        deltas = [{"type": "thought_summary", "content": e} for e in step.get("summary") or ()]
        if step.get("signature"):
            deltas.append({"type": "thought_signature", "signature": step["signature"]})
        return {"type": "thought"}, deltas
    if step["type"] != "model_output":
        return step, []
    deltas = []
    for block in step.get("content") or ():
        if block["type"] != "text":
            deltas.append(block)
            continue
        deltas += ({"type": "text", "text": each} for each in wire.halves(block["text"]))
        if block.get("annotations"):
            deltas.append({"type": "text_annotation_delta", "annotations": block["annotations"]})
    return {"type": "model_output"}, deltas


def relayed(event: Event, request: Json) -> list[Event]:
    return [event, _DONE] if event.name == _COMPLETED else [event]


def is_blank(payload: Json) -> bool:
    step = payload.get("step") or {}
    return not (payload.get("delta") or step.keys() - {"type"})


def closes(event: Event, payload: Json) -> bool:
    # Were the second passed on by itself, the client would not read the error that follows.
    return payload.get("event_type") == _COMPLETED or event.data == _DONE.data


def finishes(payload: Json) -> bool:
    return False


def assemble(payloads: Sequence[Json]) -> Json:
    if payloads[-1].get("event_type") != _COMPLETED:
        raise ValueError("the stream has ended, and the interaction has not")
    reply: Json = {}
    steps: dict[int, Json] = {}
    arguments: dict[int, str] = defaultdict(str)
    for payload in payloads:
        reply |= payload.get("interaction") or {}
        if "step" in payload:
            steps[payload["index"]] = steps.get(payload["index"], {}) | payload["step"]
        if delta := payload.get("delta"):
            index = payload["index"]
            steps[index] = _with(steps[index], delta)
            if delta["type"] == "arguments_delta":
                arguments[index] += delta.get("arguments") or ""
    for index, text in arguments.items():
        if text:
            steps[index]["arguments"] = wire.read_call("", "", text).args
    return reply | {"steps": [steps[index] for index in sorted(steps)] or reply.get("steps") or []}


def _with(step: Json, delta: Json) -> Json:
    content: list[Json] = step.get("content") or []
    last = content[-1] if content and content[-1]["type"] == "text" else None
    match delta["type"]:
        case "arguments_delta":
            return step
        case "thought_summary":
            return step | {"summary": [*(step.get("summary") or ()), delta.get("content")]}
        case "text" if last:
            return step | {
                "content": [*content[:-1], last | {"text": last["text"] + delta["text"]}]
            }
        case "text_annotation_delta" if last:
            notes = [*(last.get("annotations") or ()), *(delta.get("annotations") or ())]
            return step | {"content": [*content[:-1], last | {"annotations": notes}]}
        case kind if kind in _CONTENT:
            return step | {"content": [*content, delta]}
    return step | delta | {"type": step["type"]}
