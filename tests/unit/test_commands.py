"""The host's commands, against a lock that stands in for `up`."""

from contextlib import ExitStack

import pytest
from pratique.core.settings import Refusal
from pratique.launcher import cli, up

CONFIG = "[telegram]\nowners = [1]\n"


@pytest.fixture
def starting(tmp_path, monkeypatch):
    """Closing it is the end of `up`."""
    monkeypatch.setenv("PRATIQUE_HOME", str(tmp_path))
    (tmp_path / "config.toml").write_text(CONFIG)
    with ExitStack() as stack:
        stack.enter_context(up.lock(tmp_path))
        yield stack


@pytest.mark.parametrize("command", [cli.status, cli.spend, cli.restart, cli.shutdown])
def test_a_command_during_the_start_says_so(starting, command):
    with pytest.raises(Refusal, match="still starting"):
        command()


def test_a_kill_during_the_start_holds(starting, tmp_path):
    cli.kill()
    assert (tmp_path / ".kill").exists()
