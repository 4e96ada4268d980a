import dav_server
import dovecot
import pytest
from world import System


@pytest.fixture(scope="session")
def imap():
    if not dovecot.PROGRAM:
        yield None
        return
    with dovecot.running() as server:
        yield server


@pytest.fixture
def inbox(imap):
    if not imap:
        pytest.skip("Dovecot is not installed (Debian: dovecot-imapd)")
    imap.hold()
    return imap


@pytest.fixture(scope="session")
def dav():
    with dav_server.running() as server:
        yield server


@pytest.fixture(scope="session")
def system(imap, dav, tmp_path_factory):
    """Shared by all tests that leave it running. Each is a different owner."""
    with System(tmp_path_factory.mktemp("home")) as system:
        if imap:
            system.config["mail"]["imap_url"] = imap.url
        dav.serve(system)
        system.up()
        yield system


@pytest.fixture
def owner(system):
    return system.owner()


@pytest.fixture
def spare(tmp_path):
    """One that is not started yet."""
    with System(tmp_path) as system:
        yield system
