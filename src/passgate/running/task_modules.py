"""The Python modules that only the tasks' scripts import, and that may hold the answers."""

from pathlib import Path

from passgate.host.links import plain
from passgate.suite.fingerprints import task_sources
from passgate.suite.imports import Imports
from passgate.suite.mentions import OF_NODE, PROGRAMS, text_of
from passgate.suite.program_files import needed_files
from passgate.suite.suite import Suite
from passgate.suite.watching import named_paths

_PACKAGE = "__init__.py"


def task_modules(suite: Suite, files: set[Path]) -> set[Path]:
    """Among `files`, which the agent would be shown. One that it may need is never among them."""
    project = suite.project
    imports = Imports(project)
    scripts = {plain(suite.root / name) for task in suite.loaded for name in task_sources(task)}
    if not (modules := imports.of_checks(scripts) & files):
        return set()
    named = named_paths(project)
    started = {*named, *needed_files(project, named, lambda each: each not in files)}
    modules -= started | imports.of_checks(started)
    # A command such as `uv run bot` may start any package, and a package may load any of its parts.
    is_read = any(each.suffix in (".py", *OF_NODE) for each in started)
    packages = {e.parent for e in files if e.name == _PACKAGE and not (is_read and e in modules)}
    packages -= {each.parent for each in scripts if each.suffix == ".py"}
    modules = {each for each in modules if each.parent not in packages}
    # Any other program may be one that the agent starts. Few name a module, and reading is slow.
    names = {each.parent.name if each.name == _PACKAGE else each.stem for each in modules}
    programs = (each for each in files - modules if each.suffix in PROGRAMS)
    others = [each for each in programs if any(map(text_of(each).__contains__, names))]
    return modules - needed_files(project, others, lambda each: each not in modules)
