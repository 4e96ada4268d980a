"""The fixture `box`: an account on each back end of mail in turn."""

import dovecot
import mail_account
import pytest
from mail_backends import BACKENDS, Tokens


@pytest.fixture(scope="module")
def servers():
    """Gmail's relay makes its own folders."""
    with (
        mail_account.server_with(dovecot.namespace(folders=dovecot.SPECIAL_USE)) as plain,
        Tokens() as tokens,
        dovecot.running(dovecot.ACCOUNTS + dovecot.namespace(), introspection_url=tokens.url) as google,
    ):
        yield {"Dovecot": plain, "Google": google}


@pytest.fixture(params=BACKENDS)
def box(request, tmp_path, other_servers, servers):
    with BACKENDS[request.param](tmp_path, other_servers, servers.get(request.param)) as backend:
        yield backend


def unproven(raw):
    return raw.partition(b"\r\n")[2]
