"""Install passgate into a new virtual environment: `python -I install.py FOLDER`.

pip fetches uv, and uv installs the dependencies. Every download must match a hash in the locks
beside this file. passgate itself is plain Python, so it is copied and needs no build.
"""

import ast
import os
import re
import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PIP = [sys.executable, "-I", "-m", "pip", "--disable-pip-version-check", "--no-input"]
LOCKED = ["--quiet", "--require-hashes", "--no-deps", "--only-binary", ":all:"]

MIRROR_SETTINGS = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}
"""pip's settings, which uv does not read, and the variables that tell uv the same."""
# Any other UV_ variable is meant for the caller's own project.
ABOUT_THE_NETWORK = re.compile("INDEX|FIND_LINKS|HTTP|TLS|CERT|INSECURE_HOST|KEYRING")


def fetch_uv(scratch: Path, environ: dict[str, str]) -> Path:
    if mirror := environ.get("UV_DEFAULT_INDEX") or environ.get("UV_INDEX_URL"):
        environ = {"PIP_INDEX_URL": mirror} | environ
    command = [*PIP, "download", *LOCKED, "--dest", scratch, "-r", HERE / "uv.txt"]
    subprocess.run(command, env=environ, check=True)
    with zipfile.ZipFile(next(scratch.glob("uv-*.whl"))) as wheel:
        program = next(name for name in wheel.namelist() if name.endswith("/scripts/uv"))
        uv = Path(wheel.extract(program, scratch))
    uv.chmod(0o755)
    return uv


def pip_settings(listed: str) -> dict[str, str]:
    """From the lines of `pip config list`. Later sections win, as they do in pip."""
    found = dict(line.split("=", 1) for line in listed.splitlines() if "=" in line)
    return {
        key.removeprefix(section): ast.literal_eval(value)
        for section in ("global.", "install.", ":env:.")
        for key, value in found.items()
        if key.startswith(section)
    }


def for_uv(settings: dict[str, str], environ: dict[str, str]) -> tuple[list[str], dict[str, str]]:
    """Flags and variables. A mirror's address can hold a password, so it is never a flag."""
    variables = {
        variable: ("," if name == "find-links" else " ").join(settings[name].split())
        for name, variable in MIRROR_SETTINGS.items()
        if settings.get(name)
    }
    variables |= {
        name: value
        for name, value in environ.items()
        if not name.startswith("UV_") or ABOUT_THE_NETWORK.search(name)
    }
    # As pip does, take a file from whichever index has it. The hash says that it is the right one.
    flags = ["--no-config", "--index-strategy", "unsafe-best-match"]
    if settings.get("no-index", "").lower() in {"1", "true", "yes", "on"}:
        flags.append("--no-index")
    return flags, variables


def install(folder: Path, scratch: Path) -> None:
    environ = dict(os.environ, PIP_REQUIRE_VIRTUALENV="0")
    with subprocess.Popen([*PIP, "config", "list"], env=environ, stdout=subprocess.PIPE) as asked:
        venv.create(folder, clear=True, symlinks=True)
        uv = fetch_uv(scratch, environ)
        flags, variables = for_uv(pip_settings(asked.communicate()[0].decode()), environ)
    command = [uv, "pip", "install", *LOCKED, *flags, "--python", folder / "bin/python"]
    command += ["--cache-dir", scratch / "cache"]
    if sys.version_info >= (3, 15):
        # This package has no wheel for these Pythons, so it is built, with locked tools.
        subprocess.run([*command, "-r", HERE / "build.txt"], env=variables, check=True)
        command += ["--no-binary", "ruamel-yaml-clib", "--no-build-isolation"]
    subprocess.run([*command, "-r", HERE / "requirements.txt"], env=variables, check=True)
    packages = next(folder.glob("lib/*/site-packages"))
    no_bytecode = shutil.ignore_patterns("__pycache__")
    shutil.copytree(HERE.parent / "src/passgate", packages / "passgate", ignore=no_bytecode)


def main(folder: Path) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("::error title=passgate::The input python-version must be 3.11 or later.")
    try:
        # On the same disk, uv links files in place of copying them.
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            install(folder, Path(scratch))
    except subprocess.CalledProcessError:
        sys.exit(
            "::error title=passgate::passgate could not be installed; the lines above say why. "
            "It needs a package index with the versions in its action/requirements.txt."
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
