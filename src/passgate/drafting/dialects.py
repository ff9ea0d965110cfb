"""Rewrite the messages of LangChain, Bedrock and the Vercel AI SDK with Anthropic's and OpenAI's
keys. Whatever has another shape is left as it is."""

import re
from typing import Any

from passgate.models.wire import Json

_OF_LANGCHAIN = ("system", "human", "ai", "tool")
_AS_ONLY_KEY = re.compile(r"image|document|video|audio|cachePoint|[a-z]+(Content|Result)|tool\w+")
"""That is how Bedrock gives a part's type."""


def usual_message(data: Any) -> Any:
    match data:
        case {"lc": _, "kwargs": dict(inner)} | {
            "type": _,
            "data": {"type": _, "content": _} as inner,
        }:
            return usual_message(inner)
        case {"type": kind, "content": _} if kind in _OF_LANGCHAIN and "role" not in data:
            return data | {"role": kind}
        case {"toolInvocations": list(calls)} if not data.get("parts"):
            parts = [{"toolInvocation": each} for each in calls]
            return data | {"parts": [*parts, data.get("content")]}
    return data


def usual_parts(content: Any) -> list[Json]:
    if not isinstance(content, list):
        is_part = isinstance(content, dict) and "type" in content
        return _usual(content) if is_part else [{"type": "text", "text": content}]
    return [part for each in content for part in _usual(each)]


def _usual(part: Any) -> list[Json]:
    match part:
        case {"toolInvocation": dict(call)}:
            return _usual(call | {"type": "dynamic-tool"})
        case {"type": str(kind), "toolCallId": call_id} if "approval" not in kind:
            name = part.get("toolName") or kind.removeprefix("tool-")
            call = _call(call_id, name, part.get("input", part.get("args")))
            # In a message of the user interface, one part holds both.
            return [*([] if kind == "tool-result" else [call]), *_vercel_result(part)]
        case {"type": _}:
            return [part]
        case {"toolUse": dict(call)}:
            return [_call(call.get("toolUseId"), call.get("name"), call.get("input"))]
        case {"toolResult": {"content": content} as result}:
            is_error = result["status"] == "error" if result.get("status") else None
            return [_result(result.get("toolUseId"), _bedrock_value(content), is_error)]
        case {"text": str()}:
            return [part | {"type": "text"}]
        case {"guardContent": {"text": inner}} | {"citationsContent": {"content": inner}}:
            return usual_parts(inner if isinstance(inner, list) else [inner])
        case dict() if len(part) == 1 and _AS_ONLY_KEY.fullmatch(kind := next(iter(part))):
            return [{"type": kind}]
    return [{"type": "text", "text": part}]


def _vercel_result(part: Json) -> list[Json]:
    call_id = part["toolCallId"]
    match part:
        case {"type": "tool-result", "output": {"type": str(kind)} as output}:
            is_error = kind.startswith("error") or kind == "execution-denied"
            return [_result(call_id, output.get("value", output.get("reason")), is_error or None)]
        case {"errorText": str(text)}:
            return [_result(call_id, text, True)]
        case {"output": value} | {"result": value}:
            return [_result(call_id, value, part.get("isError"))]
    return []


def _bedrock_value(content: Any) -> Any:
    match content:
        case [{"json": value}]:
            return value
    parts = usual_parts(content)
    return parts if all(isinstance(each.get("text"), str) for each in parts) else content


def _call(call_id: Any, name: Any, arguments: Any) -> Json:
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def _result(call_id: Any, content: Any, is_error: Any) -> Json:
    return {"type": "tool_result", "id": call_id, "content": content, "is_error": is_error}
