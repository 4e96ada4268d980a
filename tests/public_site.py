"""A feed at a public address, in a network namespace that has no way out."""

import ctypes
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from loopback import Server

IP = shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
CLONE_NEWNET = 0x40000000
PUBLIC = "5.6.7.9"


class Site(Server):
    def answer(self, asked):
        return 200, self.feed.encode(), {"Content-Type": "application/rss+xml"}


@contextmanager
def cut_off():
    """For this thread, and all that it starts."""
    libc = ctypes.CDLL(None)
    with Path("/proc/thread-self/ns/net").open() as before:
        if not IP or libc.unshare(CLONE_NEWNET):
            pytest.skip("it needs root, a network namespace, and ip (Debian: iproute2)")
        try:
            subprocess.run([IP, "link", "set", "lo", "up"], check=True)
            subprocess.run([IP, "route", "add", "local", PUBLIC, "dev", "lo"], check=True)
            yield
        finally:
            assert libc.setns(before.fileno(), CLONE_NEWNET) == 0
