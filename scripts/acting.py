"""Run the repository's workflows under act, in a network namespace that has only loopback.

act looks up an outside address at every start, and no flag stops it. So the wheels that the
action needs are gathered first, and the script then runs itself again inside the namespace.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.actions import Ran  # noqa: E402
from support.github import REPOSITORY  # noqa: E402
from support.projects import Scratch  # noqa: E402

ACTION = "acme/passgate@v1"


def stand_in(script, inputs, outputs=None):
    variables = {name.upper().replace("-", "_"): f"${{{{ inputs.{name} }}}}" for name in inputs}
    if "PATH" in variables:
        variables["FOLDER"] = variables.pop("PATH")
    step = {"id": "only", "shell": "bash", "env": variables, "run": script}
    return {
        "name": "stand-in",
        "description": "For a third-party action, which needs the network.",
        "inputs": {name: {"description": name} for name in inputs},
        "outputs": outputs or {},
        "runs": {"using": "composite", "steps": [step]},
    }


STAND_INS = {
    "actions/setup-python": stand_in(
        'test "$UPDATE_ENVIRONMENT" = false\necho "python=$SOME_PYTHON" >> "$GITHUB_OUTPUT"',
        ["python-version", "update-environment"],
        {"python-path": {"description": "path", "value": "${{ steps.only.outputs.python }}"}},
    ),
    # It runs after passgate, so it also sees whether the caller's PATH was left alone.
    "actions/upload-artifact": stand_in(
        '[[ "$PATH" != *passgate-venv* && -z "$STORAGE_FULL" ]]\n'
        '[[ "$ARCHIVE" != false || ( -f "$FOLDER" && "${FOLDER##*/}" == "$NAME" ) ]]\n'
        'cp -r "$FOLDER" "$UPLOADS/$NAME"\n'
        'run="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"\n'
        'echo "url=$run/artifacts/$RANDOM" >> "$GITHUB_OUTPUT"',
        ["name", "path", "overwrite", "archive"],
        {"artifact-url": {"description": "url", "value": "${{ steps.only.outputs.url }}"}},
    ),
    "actions/download-artifact": stand_in(
        'mkdir -p "$FOLDER"\n'
        'find "$UPLOADS" -mindepth 1 -maxdepth 1 -name "$PATTERN" -exec cp -r {} "$FOLDER" ";"',
        ["pattern", "path", "run-id", "github-token"],
    ),
}


def main(description, scenario, tools):
    """Call `scenario(folder)` inside the namespace."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work in this new folder")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.inside:
        links = subprocess.check_output(["ip", "-o", "link"], text=True).splitlines()
        if len(links) != 1:
            sys.exit("this is no loopback-only namespace")
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        scenario(arguments.inside)
        return
    if missing := [tool for tool in [*tools, "unshare", "ip"] if not shutil.which(tool)]:
        sys.exit(f"not on PATH: {', '.join(missing)}")
    with tempfile.TemporaryDirectory(prefix="passgate-act-") as temporary:
        folder = (arguments.keep or Path(temporary)).resolve()
        prepare(folder)
        unshare = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
        again = [*unshare, sys.executable, sys.argv[0], "--inside", folder]
        sys.exit(subprocess.call(again, env=os.environ | {"CALLER_UID": str(os.geteuid())}))


def prepare(folder):
    """A clean copy of the action (act would copy ignored files too), and its wheels."""
    action = folder / "action"
    shutil.copytree(ROOT / "src", action / "src", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "action", action / "action")
    shutil.copy(ROOT / "action.yml", action)
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", folder / "wheels"]
    locks = [f"--requirement={path}" for path in (ROOT / "action").glob("*.txt")]
    subprocess.run([*pip, *locks], check=True)
    Scratch(folder).write({f"{name}/action.yml": each for name, each in STAND_INS.items()})
    folder.chmod(0o755)


def workflows(*options):
    """Those that `init` writes for a command, and the sharded one without its sandbox."""
    with tempfile.TemporaryDirectory() as folder:
        words = ("init", "--command", "cat", "--action", ACTION, *options)
        Scratch(Path(folder)).passgate(*words, expect=0, fresh=True)
        written = Path(folder).glob(".github/workflows/*")
        files = {str(path.relative_to(folder)): path.read_text() for path in written}
    name = ".github/workflows/passgate-sharded.yml"
    sharded = re.sub(r"(?s) +# Ubuntu's AppArmor.*?\n +fi\n", "", (ROOT / name).read_text())
    return files | {name: sharded.replace("uses: ./\n", f"uses: {ACTION}\n")}


class Act:
    def __init__(self, folder, server_url, api_url, token):
        self.folder, self.token = folder, token
        self.uploads, self.spent = folder / "uploads", folder / "spent"
        self.settings = {}
        """The repository's secrets and variables."""
        self.variables = {
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_SERVER_URL": server_url,
            "GITHUB_API_URL": api_url,
            "GITHUB_GRAPHQL_URL": f"{api_url}/graphql",
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": folder / "wheels",
            "SOME_PYTHON": Path(sys.executable).resolve(),
            "UPLOADS": self.uploads,
            "SPENT": self.spent,
            "STORAGE_FULL": "",
        }

    def run(self, clone, workflow, trigger, event):
        if trigger != "workflow_run":
            shutil.rmtree(self.uploads, ignore_errors=True)
            self.uploads.mkdir()
        self.spent.write_text("")
        # act's checkout copies no empty folder, and git knows no repository without .git/refs.
        clone.git("update-ref", "refs/remotes/act/head", "HEAD")
        (self.folder / "event.json").write_text(json.dumps(event))
        environment = {"HOME": self.folder / "home", "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
        done = subprocess.run(
            ["act", trigger, "-W", f".github/workflows/{workflow}", *self._flags()],
            cwd=clone.root,
            env=environment | {"ACT_DISABLE_VERSION_CHECK": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        lines = [json.loads(line) for line in done.stdout.split("\n") if line.startswith("{")]
        outputs = {e["name"]: e["arg"] for e in lines if e.get("command") == "set-output"}
        summary = "".join(e["content"] for e in lines if e.get("command") == "summary")
        log = "\n".join(each["msg"].rstrip() for each in lines) or done.stdout
        return Ran(done.returncode, log, summary, outputs, len(self.spent.read_text().split()))

    def _flags(self):
        flags = ["--json", "-e", self.folder / "event.json", "-P", "ubuntu-latest=-self-hosted"]
        flags += ["--no-cache-server", "--action-offline-mode", "--container-daemon-socket", "-"]
        flags += ["--artifact-server-addr", "127.0.0.1", "-s", f"GITHUB_TOKEN={self.token}"]
        flags += [f"--env={name}={value}" for name, value in self.variables.items()]
        flags += [
            f"--{kind}={n}={e}" for n, e in self.settings.items() for kind in ("secret", "var")
        ]
        text = "".join([(ROOT / "action.yml").read_text(), *workflows().values()])
        for name in STAND_INS:
            pinned = re.search(rf"{name}@\w+", text)[0]
            flags.append(f"--local-repository={pinned}={self.folder / name}")
        return [*flags, f"--local-repository={ACTION}={self.folder / 'action'}"]


def expect(step, ran, verdict, *, green, spends, full=False):
    found = (ran.outputs.get("verdict"), ran.code == 0, ran.spent > 0)
    if found != (verdict, green, spends) or not ran.summary or ("not uploaded" in ran.log) != full:
        sys.exit(f"{ran.log}\n{step}: expected {(verdict, green, spends)}, found {found}")
    print(
        f"{step:<32} {verdict:<11} {'green' if green else 'red':<6} {ran.spent} trials", flush=True
    )


def require(condition, what):
    if not condition:
        sys.exit(f"not true: {what}")
