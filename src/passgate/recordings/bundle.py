"""Many recordings as one stream, in which what they share, such as a system prompt, stands once.

It is zstd with a long window, of JSON lines. A recording is a line that describes it, and then as
many lines of traffic and of setup as that gives in their places.
"""

import json
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import islice

from passgate.host.compression import zstd
from passgate.recordings.packed import Packed, compressed, damaged, decompressed

MAGIC = b"\x28\xb5\x2f\xfd"
"""How any zstd stream starts."""
_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 6,
    zstd.CompressionParameter.window_log: 25,
    zstd.CompressionParameter.enable_long_distance_matching: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}


def bundled(recordings: Iterable[Packed]) -> bytes:
    setups, stream = set[str](), BytesIO()
    with zstd.ZstdFile(stream, "w", options=_OPTIONS) as file:
        for each in recordings:
            traffic = decompressed(each.traffic)
            setup = b"" if each.setup_id in setups else decompressed(each.setup)
            setups.add(each.setup_id)
            counts = {"traffic": traffic.count(b"\n"), "setup": setup.count(b"\n")}
            described = each.model_dump(mode="json", exclude_defaults=True) | counts
            file.write(json.dumps(described).encode() + b"\n" + traffic + setup)
    return stream.getvalue() or zstd.compress(b"")


def unbundled(content: bytes) -> list[Packed]:
    """Raises StoreError."""
    try:
        with zstd.ZstdFile(BytesIO(content)) as file:
            return list(_read(iter(file)))
    except (zstd.ZstdError, EOFError, ValueError, LookupError, TypeError) as error:
        raise damaged("the file of the baseline's recordings") from error


def _read(lines: Iterator[bytes]) -> Iterator[Packed]:
    setups: dict[str, str] = {}
    for described in map(json.loads, lines):
        traffic, setup = (
            compressed(b"".join(islice(lines, described[key]))) for key in ("traffic", "setup")
        )
        setup = setups.setdefault(described.get("setup_id", ""), setup)
        yield Packed.model_validate(described | {"traffic": traffic, "setup": setup})
