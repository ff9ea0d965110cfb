"""Show a folder in a sandbox's workspace without a copy, as the lower layer of an overlay.

The workspace's own folder of that name is the upper layer, and so holds only the trial's writes.
The layers are noted beside the workspace, where every sandbox of the trial finds them.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from passgate.host.links import children, real

_NOTES = ".layers"


def add_layer(workspace: Path, place: str, source: Path) -> None:
    (workspace / place).mkdir()
    (notes := workspace.with_suffix(_NOTES)).mkdir(exist_ok=True)
    note = Path(tempfile.mkdtemp(dir=notes))
    (note / "work").mkdir()
    (note / "source").symlink_to(real(source))
    (note / "place").symlink_to(place)


def layer_options(workspace: Path, seen_at: Path) -> Iterator[str]:
    """For bubblewrap, which has them from 0.11 on."""
    for note in children(workspace.with_suffix(_NOTES)):
        place = (note / "place").readlink()
        # An earlier process may have put a link on the way, and that could lead anywhere.
        if (upper := workspace / place).is_dir() and real(upper) == upper:
            yield from ("--overlay-src", str((note / "source").readlink()))
            yield from ("--overlay", str(upper), str(note / "work"), str(seen_at / place))
