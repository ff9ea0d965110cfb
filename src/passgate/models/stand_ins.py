"""Offline replies to the requests for embeddings and token counts."""

import base64
import math
import re
import struct
import zlib
from typing import Any

from passgate.blame.refusals import Cause, Refusal
from passgate.models.requests import ServiceReply, ServiceRequest
from passgate.models.wire import MISSHAPEN, Json

_CHARACTERS_PER_TOKEN = 4
_USUAL, _LARGE, _MOST = 1536, 3072, 16_384
"""Dimensions. A stored index takes only vectors of its model's length."""


def token_count(request: ServiceRequest) -> ServiceReply:
    key = "totalTokens" if request.target.path.endswith(":countTokens") else "input_tokens"
    return ServiceReply.of({key: len(request.content) // _CHARACTERS_PER_TOKEN})


def embeddings(request: ServiceRequest) -> ServiceReply:
    """Texts that share words get vectors that lie close, so that retrieval roughly works."""
    body = request.body
    try:
        if request.target.path.endswith(":embedContent"):
            return ServiceReply.of({"embedding": _for_gemini(body)})
        if "requests" in body:
            return ServiceReply.of({"embeddings": list(map(_for_gemini, body["requests"]))})
        return ServiceReply.of(_for_openai(body, request.model or ""))
    except MISSHAPEN:
        raise Refusal(Cause.UNSERVED, f"a script cannot answer {request.target}", 400) from None


def _for_gemini(body: Json) -> Json:
    text = " ".join(part.get("text", "") for part in body["content"]["parts"])
    return {"values": _vector(text, body.get("outputDimensionality") or _LARGE)}


def _for_openai(body: Json, model: str) -> Json:
    inputs = body["input"]
    inputs = [inputs] if isinstance(inputs, str) or isinstance(inputs[0], int) else inputs
    size = body.get("dimensions") or (_LARGE if "large" in model else _USUAL)
    vectors: list[Any] = [_vector(str(each), size) for each in inputs]
    if body.get("encoding_format") == "base64":
        vectors = [base64.b64encode(struct.pack(f"<{len(v)}f", *v)).decode() for v in vectors]
    return {
        "object": "list",
        "model": "scripted",
        "data": [
            {"object": "embedding", "index": n, "embedding": v} for n, v in enumerate(vectors)
        ],
        "usage": {"prompt_tokens": 0, "total_tokens": 0},
    }


def _vector(text: str, size: int) -> list[float]:
    vector = [0.0] * min(max(size, 1), _MOST)
    for word in re.findall(r"\w+", text.lower()) or [""]:
        vector[zlib.crc32(word.encode()) % len(vector)] += 1
    length = math.hypot(*vector)
    return [each / length for each in vector]
