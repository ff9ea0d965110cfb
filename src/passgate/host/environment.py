"""What a child process may see of passgate's environment."""

import site
from collections.abc import Iterable, Mapping
from pathlib import Path

BASICS = frozenset(
    {
        "HOME",
        "LANG",
        "LANGUAGE",
        "LC_ALL",
        "LC_CTYPE",
        "LD_LIBRARY_PATH",
        "LOGNAME",
        "PATH",
        "PYTHONPATH",
        "SHELL",
        "SSL_CERT_DIR",
        "SSL_CERT_FILE",
        "TERM",
        "TMPDIR",
        "TZ",
        "USER",
        "VIRTUAL_ENV",
    }
)


def child_environment(environ: Mapping[str, str], passed: Iterable[str] = ()) -> dict[str, str]:
    """The basics and the variables named in `passed`; everything else is withheld."""
    names = BASICS.union(passed)
    # Python trusts cached bytecode by size and whole seconds, so it can miss a quick small edit.
    return {"PYTHONDONTWRITEBYTECODE": "1"} | {
        name: value for name, value in environ.items() if name in names
    }


def with_home(env: Mapping[str, str], home: Path) -> dict[str, str]:
    """What `pip install --user` put into the user's own home can still be imported."""
    return {"PYTHONUSERBASE": site.getuserbase(), **env, "HOME": str(home)}
