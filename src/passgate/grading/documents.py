"""The text of Office files and PDFs, for the judge."""

import logging
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from defusedxml.ElementTree import fromstring

from passgate.host.files import MEGABYTE

SIZE_LIMIT = 50 * MEGABYTE
"""Of the file, and of what it unpacks to."""
_WORD = r"word/(document|(header|footer)\d*|footnotes|endnotes|comments)\.xml"
_SLIDES = r"ppt/(slides/slide|notesSlides/notesSlide)\d+\.xml"
_AFTER = {"p": "\n", "br": "\n", "tab": "\t"}
_LEFT_OUT = {"pPr", "Fallback", "moveFrom"}
"""Tab stops, a second form of the same text, and the place that it was moved from."""


def is_document(path: Path) -> bool:
    return path.suffix.lower() in _READERS


def document_text(path: Path, room: int) -> str | None:
    """Up to the first part that does not fit. None if the file is not what its name says."""
    text = ""
    try:
        for part in _READERS[path.suffix.lower()](path):
            if len(text := text + part) > room:
                break
    except Exception:  # The agent wrote it, and the readers raise all kinds for a damaged file.
        return None
    return text.strip()


def _pdf(path: Path) -> Iterator[str]:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    for number, page in enumerate(PdfReader(path).pages, 1):
        yield f"[page {number}]\n{page.extract_text()}\n"


def _workbook(path: Path) -> Iterator[str]:
    from openpyxl import load_workbook

    warnings.filterwarnings("ignore", module="openpyxl")
    with _archive(path), path.open("rb") as file:
        for sheet in load_workbook(file, read_only=True).worksheets:
            yield f"[sheet {sheet.title}]\n"
            for row in sheet.iter_rows():
                if cells := [f"{e.coordinate}: {e.value}" for e in row if e.value is not None]:
                    yield " | ".join(cells) + "\n"


def _parts(pattern: str) -> Callable[[Path], Iterator[str]]:
    def read(path: Path) -> Iterator[str]:
        with _archive(path) as archive:
            names = [name for name in archive.namelist() if re.fullmatch(pattern, name)]
            if not names:
                raise ValueError(path)
            for name in sorted(names, key=lambda name: ("notes" in name, len(name), name)):
                yield f"[{Path(name).stem}]\n{_text(fromstring(archive.read(name)))}"

    return read


def _text(element: Element) -> str:
    """Word and PowerPoint use the same names for paragraphs, runs and tables."""
    tag = element.tag.rpartition("}")[2]
    if tag in _LEFT_OUT:
        return ""
    if tag == "tr":
        cells = (_text(each) for each in element if each.tag.endswith("}tc"))
        return " | ".join(" ".join(each.split()) for each in cells) + "\n"
    own = element.text or "" if tag == "t" else ""
    return own + "".join(map(_text, element)) + _AFTER.get(tag, "")


def _archive(path: Path) -> ZipFile:
    archive = ZipFile(path)
    if sum(each.file_size for each in archive.infolist()) > SIZE_LIMIT:
        archive.close()
        raise ValueError(path)
    return archive


_READERS = {".pdf": _pdf, ".xlsx": _workbook, ".docx": _parts(_WORD), ".pptx": _parts(_SLIDES)}
