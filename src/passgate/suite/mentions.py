"""The files that a coding agent's instructions import, that its settings start or read, and
that the programs among those need."""

import re
from itertools import pairwise
from pathlib import Path

_IMPORT = re.compile(r"(?<![\w@/.])@((?:\\ |[^\s`*\"'()\[\]<>#\0])+)")
_SETTING = re.compile(
    r"""\b(?:command|args|instructions|read)"?\s*[:=]\s*"""
    r"""("(?:\\.|[^"\\])*"|\[[^\]]*\]|(?:-\s+\S+\s*)+|.*)"""
)
_PROJECT_VARIABLE = re.compile(r"""\$\{?\w+(?::-\.)?\}?\\?"?/""")
_NAME = re.compile(r"[\w./@-]+")
_QUOTED = re.compile(r"""["'`]/?([\w.@-][\w./@-]{0,200})["'`]""")
_ENDINGS = (".js", ".ts", ".json", "/index.js", "/index.ts")
_PYTHON_IMPORT = re.compile(
    r"^[ \t]*(?:from[ \t]+(\.*)([\w.]*)[ \t]+import[ \t]*(\([^)]*\)|.*)|import[ \t]+(.*))", re.M
)
OF_NODE = (".js", ".mjs", ".cjs", ".ts", ".mts")
PROGRAMS = (".py", ".sh", *OF_NODE)
SETTINGS = (".json", ".jsonc", ".toml", ".yml", ".yaml")


def imports(file: Path) -> list[str]:
    """Relative names, most of which are no file: an @ also stands before people and decorators."""
    names = (name.replace("\\ ", " ").rstrip(".,;:!?") for name in _IMPORT.findall(text_of(file)))
    return [name for name in names if name and not name.startswith(("/", "~"))]


def in_settings(file: Path) -> list[str]:
    values = (_PROJECT_VARIABLE.sub("", value) for value in _SETTING.findall(text_of(file)))
    names: list[str] = []
    for words in map(_NAME.findall, values):
        names += (name for name in words if name[0] != "/")
        for module in (name for flag, name in pairwise(words) if flag == "-m"):
            names += module_files(f"{module}.__main__")
    return names


def in_program(file: Path) -> list[str]:
    """Relative names of the modules and the data that it may need. Most are no file."""
    text = text_of(file)
    if file.suffix == ".sh":
        return [name.lstrip("/") for name in _NAME.findall(_PROJECT_VARIABLE.sub(" ", text))]
    names = _QUOTED.findall(text)
    if file.suffix in OF_NODE:
        relative = [name for name in names if name.startswith(".")]
        names += (name + end for name in relative for end in _ENDINGS)
        # TypeScript names a module by the file that it would compile to.
        names += (f"{name[:-2]}ts" for name in relative if name.endswith(".js"))
        return [*names, "package.json"]
    for dots, package, members, modules in _PYTHON_IMPORT.findall(text):
        up = "../" * (len(dots) - 1)
        for each in re.findall(r"[\w.*]+", members or modules):
            names += (up + name for name in module_files(f"{package}.{each}".strip(".")))
    return names


def module_files(module: str) -> list[str]:
    """The relative names of those that importing it may run."""
    parts = list(filter(None, module.split(".")))
    stems = ("/".join(parts[: count + 1]) for count in range(len(parts)))
    return [stem + end for stem in stems for end in (".py", "/__init__.py")]


def text_of(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        # Laying it in fails too, and says why.
        return ""
