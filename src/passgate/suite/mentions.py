"""The files that a coding agent's instructions import, and that its settings start or read."""

import re
from pathlib import Path

_IMPORT = re.compile(r"(?<![\w@/.])@((?:\\ |[^\s`*\"'()\[\]<>#\0])+)")
_SETTING = re.compile(
    r"""\b(?:command|args|instructions|read)"?\s*[:=]\s*"""
    r"""("(?:\\.|[^"\\])*"|\[[^\]]*\]|(?:-\s+\S+\s*)+|.*)"""
)
_PROJECT_VARIABLE = re.compile(r"""\$\{?\w+(?::-\.)?\}?\\?"?/""")
_NAME = re.compile(r"[\w./@-]+")
SETTINGS = (".json", ".jsonc", ".toml", ".yml", ".yaml")


def imports(file: Path) -> list[str]:
    """Relative names, most of which are no file: an @ also stands before people and decorators."""
    names = (name.replace("\\ ", " ").rstrip(".,;:!?") for name in _IMPORT.findall(_text(file)))
    return [name for name in names if name and not name.startswith(("/", "~"))]


def in_settings(file: Path) -> list[str]:
    values = (_PROJECT_VARIABLE.sub("", value) for value in _SETTING.findall(_text(file)))
    return [name for value in values for name in _NAME.findall(value) if name[0] != "/"]


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8", errors="replace")
    except OSError:
        # Laying it in fails too, and says why.
        return ""
