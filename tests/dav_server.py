"""A real Radicale on loopback, and events to put there."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx
from dovecot import free_port, listening
from icalendar import Calendar
from pratique.launcher.demo.stage import until

PASSWORD = "demo calendar pässword"
CONFIG = """
[server]
hosts = 127.0.0.1:{port}
[auth]
type = htpasswd
htpasswd_filename = {0}/users
htpasswd_encryption = plain
delay = 0
[storage]
filesystem_folder = {0}/data
[logging]
level = critical
[headers]
{headers}
"""
NAMED = """<c:mkcalendar xmlns="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav">
<set><prop><displayname>{}</displayname></prop></set></c:mkcalendar>"""


def ics(*events, head=""):
    """Each event is its lines, with `|` between them."""
    parts = [f"BEGIN:VEVENT|UID:{{uid}}|DTSTAMP:20260101T000000Z|{event}|END:VEVENT" for event in events]
    whole = ["BEGIN:VCALENDAR|VERSION:2.0|PRODID:test", head, *parts, "END:VCALENDAR|"]
    return "|".join(filter(None, whole)).replace("|", "\r\n").encode()


class Radicale:
    def __init__(self, port, client):
        self.url, self.client = f"http://owner@127.0.0.1:{port}", client

    def make(self, name):
        self.client.request("MKCALENDAR", f"/owner/{name}/", content=NAMED.format(name)).raise_for_status()

    def hold(self, *resources):
        """Make these the whole of the account's only calendar."""
        self.client.delete("/owner/")
        self.make("home")
        for n, resource in enumerate(resources):
            self.put(n, resource)

    def put(self, n, resource):
        self.client.put(
            f"/owner/home/{n}.ics", content=resource.replace(b"{uid}", b"%d" % n)
        ).raise_for_status()

    def events(self):
        return Calendar.from_ical(self.client.get("/owner/home/").content).walk("VEVENT")

    def serve(self, system):
        """Call this before `system.up()`."""
        system.config["calendar"] = {"url": self.url}
        system.secrets["PRATIQUE_CALENDAR_PASSWORD"] = PASSWORD


@contextmanager
def running(headers=""):
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        (folder / "users").write_text(f"owner:{PASSWORD}\n", encoding="utf-8")
        (folder / "conf").write_text(CONFIG.format(folder, port=port, headers=headers))
        with (
            subprocess.Popen([sys.executable, "-m", "radicale", "--config", folder / "conf"]) as process,
            httpx.Client(
                base_url=f"http://127.0.0.1:{port}", auth=("owner", PASSWORD), trust_env=False
            ) as client,
        ):
            try:
                until(lambda: listening(port), 20)
                server = Radicale(port, client)
                server.hold()
                yield server
            finally:
                process.terminate()
