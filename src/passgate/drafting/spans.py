"""Spans, from OTLP's JSON or as the Python SDK prints them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from passgate.drafting.reading import Value
from passgate.suite.strict import Foreign

_USUAL_LIMIT = 128
"""On the attributes of one span, in OpenTelemetry's SDKs."""


@dataclass(frozen=True)
class Span:
    trace: str
    id: str
    parent: str | None
    start: float
    attributes: dict[str, Any]
    """Those of its events too, where some instrumentations put the messages."""
    origin: Value
    is_cut: bool | None
    """Whether attributes were dropped. A printed span does not say."""


class _Otlp(Foreign):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


class _Any(_Otlp):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | None = None
    double_value: float | None = None
    array_value: "_Array | None" = None
    kvlist_value: "_KeyValues | None" = None

    def plain(self) -> Any:
        if self.array_value:
            return [each.plain() for each in self.array_value.values]
        if self.kvlist_value:
            return _plain(self.kvlist_value.values)
        return next((value for _, value in self if value is not None), None)


class _Array(_Otlp):
    values: list[_Any] = Field(default_factory=list)


class _KeyValue(_Otlp):
    key: str
    value: _Any | None = None


class _KeyValues(_Otlp):
    values: list[_KeyValue] = Field(default_factory=list)


class _OtlpEvent(_Otlp):
    attributes: list[_KeyValue] = Field(default_factory=list)


class _OtlpSpan(_OtlpEvent):
    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    name: str = ""
    start_time_unix_nano: int = Field(default=0, ge=0, lt=2**64)
    events: list[_OtlpEvent] = Field(default_factory=list)
    dropped_attributes_count: int = 0


class _Scope(_Otlp):
    spans: list[_OtlpSpan] = Field(default_factory=list)


class _Resource(_Otlp):
    scope_spans: list[_Scope] = Field(default_factory=list)


class _Export(_Otlp):
    resource_spans: list[_Resource]


class _SpanContext(Foreign):
    trace_id: str
    span_id: str


class _PrintedEvent(Foreign):
    attributes: dict[str, Any] | None = None


class _Printed(_PrintedEvent):
    name: str = ""
    context: _SpanContext
    parent_id: str | None = None
    start_time: datetime
    events: list[_PrintedEvent] = Field(default_factory=list)


def is_trace(value: Value) -> bool:
    return _is_export(value) or (value.has("context") and value.has("start_time"))


def spans_of(values: Iterable[Value]) -> list[Span]:
    spans = [span for value in values for span in _spans(value)]
    if max((len(span.attributes) for span in spans), default=0) > _USUAL_LIMIT:
        return spans
    return [
        replace(span, is_cut=len(span.attributes) == _USUAL_LIMIT) if span.is_cut is None else span
        for span in spans
    ]


def _spans(value: Value) -> Iterator[Span]:
    if not _is_export(value):
        printed = value.shaped(_Printed)
        holders = [each.attributes or {} for each in (*printed.events, printed)]
        yield Span(
            printed.context.trace_id,
            printed.context.span_id,
            printed.parent_id,
            printed.start_time.timestamp(),
            {key: each for holder in holders for key, each in holder.items()},
            value.inner(None, f"span {printed.name!r:.60}"),
            is_cut=None,
        )
        return
    for resource in value.shaped(_Export).resource_spans:
        for span in (span for scope in resource.scope_spans for span in scope.spans):
            yield Span(
                span.trace_id,
                span.span_id,
                span.parent_span_id,
                span.start_time_unix_nano / 1e9,
                _plain([pair for each in (*span.events, span) for pair in each.attributes]),
                value.inner(None, f"span {span.name!r:.60} ({span.span_id:.32})"),
                is_cut=span.dropped_attributes_count > 0,
            )


def _is_export(value: Value) -> bool:
    return value.has("resourceSpans", "resource_spans")


def _plain(pairs: list[_KeyValue]) -> dict[str, Any]:
    return {pair.key: pair.value and pair.value.plain() for pair in pairs}
