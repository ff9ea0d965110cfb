"""A company's own CA. The system's store is replaced only inside a private mount namespace."""

import os
import shutil
import ssl
import subprocess
import sys

import pytest

from passgate.errors import UsageError
from passgate.github.api import connect
from support.agents import Rig
from support.provider import FakeProvider, Raw

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
CLIENTS = """
import asyncio, sys, httpx
from passgate.github.api import connect
from passgate.models.connections import Connections

async def get(url):
    async with Connections(httpx.URL(url), 10).send(httpx.Request("GET", url)) as response:
        return response.status_code

print(asyncio.run(get(sys.argv[1])), connect("").get(sys.argv[1]).status_code)
"""


@pytest.fixture
def company(tmp_path):
    """Its certificate, and a server that shows it."""
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=ours"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cert, key)
    with FakeProvider(Raw({}), tls=tls) as server:
        yield cert, server


def test_every_client_trusts_the_systems_store(company, tmp_path):
    cert, server = company
    store = ssl.get_default_verify_paths().openssl_cafile
    inside = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", cert, os.path.realpath(store)]
    if not shutil.which("bwrap") or subprocess.run([*inside, "true"]).returncode:
        pytest.skip("needs bubblewrap, and a store that is one file")
    command = [*inside, sys.executable, "-c", CLIENTS, server.url]
    done = subprocess.run(command, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)
    assert done.stdout.split() == ["200", "200"], done.stderr


def test_ssl_cert_file_still_counts_and_a_bad_one_is_named(company, monkeypatch):
    cert, server = company
    monkeypatch.setenv("SSL_CERT_FILE", str(cert))
    with connect("") as client:
        assert client.get(server.url).status_code == 200
    cert.unlink()
    with pytest.raises(UsageError, match="SSL_CERT_FILE"):
        connect("")


def test_an_unknown_ca_stops_the_run_at_once_and_says_what_to_do(company, scratch):
    error = Rig(scratch, {"agent": {}}).live(company[1].env()).error
    assert error.fatal and error.message.endswith("name it in SSL_CERT_FILE")
