import itertools
import os
from contextlib import closing
from subprocess import PIPE, Popen

import pytest

from phones import Chromium, WebKit, opened
from served import Server
from support import PROGRAM

_HOUSES = itertools.count(1)


@pytest.fixture(scope="module", params=["chromium", "webkit"])
def phone(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("phone")
    if request.param == "chromium":
        made = Chromium(request.getfixturevalue("browser"), folder)
    elif WebKit.available:
        made = WebKit(folder)
    else:
        pytest.skip("needs webkit2gtk-driver and xvfb: see .ci/run")
    with closing(made):
        yield made


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """One server for the tests that keep to a `house` of their own."""
    home = tmp_path_factory.mktemp("shared")
    command, env = [*PROGRAM, "serve", "--port", "0"], os.environ | {"LEAFCHECK_HOME": str(home)}
    # Not by `serve`, which gives a server the lifetime of one test.
    with Popen(command, env=env, text=True, stdout=PIPE, stderr=PIPE) as process:
        try:
            server = Server(process)
            server.log = home / "scans.sqlite"
            yield server
        finally:
            process.kill()


@pytest.fixture
def house():
    return f"house{next(_HOUSES)}"


@pytest.fixture
def link(phone, shared):
    """The phone is on the shared server's page, 360 px wide."""
    with opened(phone, shared) as own:
        yield own
