"""Each repository is built once, with its baseline, and is put back for every test."""

import shutil
from copy import copy

import pytest

from support.courier import Courier
from support.projects import Scratch
from support.provider import FakeProvider
from support.shop import Shop, model, tasks


def built(factory, build):
    """It stays in one place with one provider, whose address is part of its baseline."""
    folder, kept = factory.mktemp("built"), factory.mktemp("kept")
    scratch = Scratch(folder / "project")
    scratch.root.mkdir()
    scratch.env["XDG_CACHE_HOME"] = str(folder / "cache")

    def reset():
        shutil.rmtree(folder)
        shutil.copytree(kept, folder, symlinks=True)
        provider.requests.clear()
        found = copy(project)
        found.scratch = Scratch(scratch.root, dict(scratch.env))
        return found

    with FakeProvider(model) as provider:
        project = build(scratch, provider)
        shutil.copytree(folder, kept, symlinks=True, dirs_exist_ok=True)
        yield reset


@pytest.fixture(scope="session")
def built_courier(tmp_path_factory):
    def build(scratch, provider):
        courier = Courier(scratch, provider, tasks=4, baseline={"trials": 6}, model={"retries": 0})
        scratch.write({"review": "Check."})
        courier.set_world("needs-build")
        return courier.start()

    yield from built(tmp_path_factory, build)


@pytest.fixture
def courier(built_courier):
    """Four tasks of six trials and two requests each. A branch is checked out."""
    courier = built_courier()
    courier.drifted, courier.provider.replies = set(), [courier.answer]
    return courier


@pytest.fixture(scope="session")
def built_shop(tmp_path_factory):
    def build(scratch, provider):
        shop = Shop(scratch, provider)
        shop.publish(suite=tasks(1, 3, budget={"tokens": 40}), run={"concurrency": 1})
        return shop

    yield from built(tmp_path_factory, build)


@pytest.fixture
def shop(built_shop):
    """One task that cancels and three that look up, of six trials each."""
    shop = built_shop()
    shop.provider.replies = [model]
    return shop


@pytest.fixture
def provider():
    with FakeProvider(model) as provider:
        yield provider
