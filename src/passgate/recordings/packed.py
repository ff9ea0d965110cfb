"""A recording as it is kept: each message once, and compressed.

The traffic is a zstd stream of JSON lines, two for each exchange. The first lists the parts of its
request that are new. The second is the exchange, with the parts' numbers in their places.
"""

import base64
import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, Self

from pydantic_core import from_json, to_json

from passgate.errors import StoreError
from passgate.host.compression import zstd
from passgate.host.files import MEGABYTE
from passgate.recordings.notation import HTTP, is_probe, is_reusable
from passgate.recordings.renaming import dated_by
from passgate.records import Exchange, Record, Recording, Status
from passgate.records.recording import Dated
from passgate.storage import upgrade

FORMAT = 2
TRIAL_LIMIT = 4 * MEGABYTE
SETUP_LIMIT = 16 * MEGABYTE
TOTAL_LIMIT = 250 * MEGABYTE
"""All three are of compressed bytes."""


class Packed(Record):
    format: int = FORMAT
    task: str
    trial: int | None
    status: Status
    created: int | None = None
    """When its oldest reply was paid for, in seconds since 1970."""
    cut: bool = False
    maybe_setup: bool = False
    services: bool = False
    """It calls something that is no model."""
    slowest: float = 0
    """The seconds of the reply that `slowest_reply` gives."""
    seconds: float = 0
    """That its replies took in all."""
    dated: Dated | None = None
    volatile: list[str] | None = None
    unsettled: str | None = None
    faithful: bool = False
    spoken: int = 0
    own: int
    """So many exchanges are the user's, and then the agent's. The judge's follow them."""
    has_judge: bool = True
    """Otherwise it is not known what the judge was asked."""
    traffic: str
    setup_id: str = ""
    setup: str = ""
    """What set its worker up. Many trials share that, so a file holds it once."""

    @classmethod
    def of(cls, recording: Recording, limit: int = TRIAL_LIMIT) -> Self:
        own = [each for each in recording.exchanges if not each.setup]
        shared = [each for each in recording.exchanges if each.setup]
        # The user's come first, or only long conversations would lose them to the limit.
        exchanges = [*recording.spoken, *own, *(recording.judged or ())]
        traffic, kept = _pack(exchanges, limit)
        setup, setup_kept = _pack(shared, SETUP_LIMIT)
        slowest = slowest_reply(own[: max(kept - len(recording.spoken), 0)])
        return cls(
            task=recording.task,
            trial=recording.trial,
            status=recording.status,
            created=min((each.created for each in exchanges if each.created), default=None),
            cut=recording.cut or kept < len(exchanges) or setup_kept < len(shared),
            maybe_setup=any(each.maybe_setup for each in own),
            services=any(
                each.api == HTTP and not (is_reusable(each) or is_probe(each))
                for each in recording.exchanges
            ),
            slowest=slowest.seconds if slowest else 0,
            volatile=recording.volatile,
            unsettled=recording.unsettled,
            faithful=recording.faithful,
            spoken=len(recording.spoken),
            own=len(own),
            has_judge=recording.judged is not None,
            traffic=traffic,
            setup_id=setup and hashlib.sha256(setup.encode()).hexdigest()[:16],
            setup=setup,
            **_sums(recording),
        )

    def summed_up(self) -> Self:
        """Damage is reported where the recording is needed."""
        with suppress(StoreError):
            return self.model_copy(update=_sums(self.unpack()))
        return self

    def unpack(self) -> Recording:
        try:
            setup, exchanges = list(_unpack(self.setup)), list(_unpack(self.traffic))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise damaged("one of the baseline's recordings") from error
        spoken, exchanges = exchanges[: self.spoken], exchanges[self.spoken :]
        return Recording(
            task=self.task,
            trial=self.trial,
            status=self.status,
            exchanges=[*setup, *exchanges[: self.own]],
            spoken=spoken,
            judged=exchanges[self.own :] if self.has_judge else None,
            cut=self.cut,
            volatile=self.volatile,
            unsettled=self.unsettled,
            faithful=self.faithful,
            dated=self.dated,
        )

    def unpack_among(self, others: Sequence["Packed"]) -> Recording:
        """The task's other recordings show whether a warm worker still makes its first requests."""
        recording = self.unpack()
        if not self.maybe_setup or all(each.maybe_setup for each in others):
            return recording
        optional = [
            each.model_copy(update={"setup": each.setup or each.maybe_setup})
            for each in recording.exchanges
        ]
        return recording.model_copy(update={"exchanges": optional})


def _sums(recording: Recording) -> dict[str, Any]:
    own = [each for each in recording.exchanges if not each.setup]
    seconds = sum(each.seconds for each in own if each.api != HTTP)
    is_known = recording.volatile is not None
    dated = recording.dated if is_known else dated_by(own, recording.spoken)
    return {"seconds": round(seconds, 3), "dated": dated}


def damaged(what: str) -> StoreError:
    advice = "`passgate baseline refresh --force` on the default branch replaces it"
    return StoreError(f"{what} is damaged; {advice}")


def slowest_reply(exchanges: Sequence[Exchange]) -> Exchange | None:
    """Of those that can be given again at their own pace."""
    whole = (e for e in exchanges if e.api != HTTP and e.answered and not e.setup)
    paced = (each for each in whole if each.events or not each.stream)
    return max(paced, key=lambda each: each.seconds, default=None)


def limit_for(trials: int) -> int:
    """For each of so many trials. It is settled before any of them has ended."""
    return min(TRIAL_LIMIT, TOTAL_LIMIT // max(trials, 1))


def with_parts_named(exchange: Exchange, name: Callable[[Any], object]) -> bytes:
    """As JSON. A request repeats most of the one before, so each part of it is written apart."""
    request = {
        key: list(map(name, value)) if isinstance(value, list) else name(value)
        for key, value in exchange.request.items()
    }
    named = exchange.model_copy(update={"request": request})
    # Format 1 is told by the lack of `upstream`.
    return to_json(named.model_dump(exclude_defaults=True) | {"upstream": exchange.upstream})


def with_parts(data: dict[str, Any], parts: Any) -> Exchange:
    """The other way round. `parts` has each part under its name."""
    data["request"] = {
        key: [parts[each] for each in value] if isinstance(value, list) else parts[value]
        for key, value in data["request"].items()
    }
    return Exchange.model_validate(upgrade.exchange(data))


def compressed(lines: bytes) -> str:
    return base64.b64encode(zstd.compress(lines, 1)).decode() if lines else ""


def decompressed(text: str) -> bytes:
    try:
        return zstd.ZstdDecompressor().decompress(base64.b64decode(text, validate=True))
    except (zstd.ZstdError, ValueError) as error:
        raise damaged("one of the baseline's recordings") from error


def _pack(exchanges: Sequence[Exchange], limit: int) -> tuple[str, int]:
    """With how many it holds. A reply's own size never decides, or long ones would be redrawn."""
    compressor = zstd.ZstdCompressor()
    numbers: dict[bytes, int] = {}

    def block(line: bytes) -> bytes:
        return compressor.compress(line + b"\n", compressor.FLUSH_BLOCK)

    packed, kept = bytearray(), 0
    for exchange in exchanges:
        known = len(numbers)
        line = with_parts_named(
            exchange, lambda part: numbers.setdefault(to_json(part), len(numbers))
        )
        parts = block(b"[" + b",".join(islice(numbers, known, None)) + b"]")
        if len(packed) + len(parts) > limit:
            break
        packed += parts + block(line)
        kept += 1
    return base64.b64encode(packed).decode(), kept


def _unpack(text: str) -> Iterator[Exchange]:
    lines = decompressed(text).split(b"\n")[:-1]
    parts: list[Any] = []
    for new, line in zip(lines[::2], lines[1::2], strict=True):
        parts += from_json(new)
        yield with_parts(json.loads(line), parts)
