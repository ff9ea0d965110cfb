"""Bring what an earlier release stored up to date, once, as it is read.

No other reader asks how old a file is. What a release did not keep becomes None, for unknown.
Each function takes a line's JSON as it is, mistakes included, and leaves those to its model.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from passgate.records.recording import STREAM, UPSTREAM

Json = dict[str, Any]

_LATER_SETTINGS: Json = {"reuse": True, "sandbox": None, "gate.metrics": {}, "gate.slices": {}}
"""With their values before they were keys."""

_FIRST_OUTPUT_LIMIT = 4096
"""Format 1 holds it in the builtin agent's requests to Anthropic, though it was passgate's own."""

_BEFORE_AGENT = 30
"""Seconds that a trial is taken to have spent on its workspace, before exchanges had a clock."""

_OF_TIMEOUTS = (" timed out after ", "the provider had sent nothing for ")
"""passgate's own words, from before a trial had `timed_out`."""


def header(data: Json) -> Json:
    settings = data.get("settings")
    if not (settings and isinstance(settings, dict)):
        return data
    if isinstance(masks := settings.get("replay.mask"), list) and "masks" not in data:
        data = data | {"masks": [each for each in masks if isinstance(each, str)]}
    return data | {"settings": _LATER_SETTINGS | settings}


def trials(lines: Iterable[tuple[int, Json]], first: Json) -> Iterator[tuple[int, Json]]:
    """`first` is the header."""
    counts_calls = "configured" in first or first.get("imported_from") or "settings" not in first
    is_gate = isinstance(plan := first.get("plan"), dict) and plan.get("sequential")
    places: dict[tuple[str, bool], tuple[int, int]] = {}
    for line, data in lines:
        if "timed_out" not in data:
            error = data.get("error")
            said = f"{data.get('agent_failure')} {isinstance(error, dict) and error.get('message')}"
            data["timed_out"] = any(each in said for each in _OF_TIMEOUTS)
        if not counts_calls:
            data.setdefault("calls", None)
        purpose = data.get("purpose", "round")
        # A gate ran one trial of a task at a time, so they are in their order.
        if is_gate and "round" not in data:
            key = str(data.get("task")), purpose == "retest"
            number, attempt = places.get(key, (-1, 0))
            is_retry = purpose == "retry" and number >= 0
            places[key] = (number, attempt + 1) if is_retry else (number + 1, 0)
            data["round"], data["attempt"] = places[key]
        yield line, data


def recordings(lines: Iterable[tuple[int, Json]]) -> Iterator[tuple[int, Json]]:
    """Format 1 kept one recording of each task, of a pass if there was one, and nothing of the
    judge. Those that a later release stored again are packed, and still lack a trial's number."""
    passed = set()
    for line, data in lines:
        if data.get("trial") is not None:
            yield line, data
        elif (task := str(data.get("task"))) not in passed:
            passed |= {task} if data.get("status") == "pass" else set()
            if isinstance(own := data.get("exchanges"), list):
                data["exchanges"] = [exchange(e) if isinstance(e, dict) else e for e in own]
            yield line, data | {"judged": None, "has_judge": False}


def is_summed_up(packed: Json) -> bool:
    """Otherwise only its traffic says how long it took, and whether it holds a computed date."""
    return "seconds" in packed


def exchange(data: Json) -> Json:
    created, start, seconds = (data.get(key, 0) for key in ("created", "start", "seconds"))
    if created and "clock" not in data:
        with suppress(TypeError):
            asked = created + 1 - seconds
            data = data | {"clock": {"began": asked - start - _BEFORE_AGENT, "now": asked}}
    if data.get("upstream") is not None:
        return data
    request = data.get("request")
    limit = request.get("max_tokens") if isinstance(request, dict) else None
    has_our_limit = data.get("api") == "anthropic" and limit == _FIRST_OUTPUT_LIMIT
    return data | {"upstream": {}, "unknown": [UPSTREAM, STREAM, *["max_tokens"] * has_our_limit]}
