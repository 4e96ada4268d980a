"""Says when the disk is full. The launcher does it, because a service may be unable to run just then."""

import shutil
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import httpx

from ..core.settings import Settings

FULL_BYTES, ROOMY_BYTES = 5_000_000, 20_000_000
FULL = (
    "The disk that holds {} is full, so I cannot work. Free some space there. Nothing is damaged: Telegram "
    "keeps your messages for a day, and I will go on by myself."
)
ROOMY = "The disk has room again, and I am going on."


def full(home: Path, below: int = FULL_BYTES) -> bool:
    return shutil.disk_usage(home).free < below


class Alarm:
    def __init__(
        self, home: Path, settings: Settings, control_token: str, say: Callable[[str], None]
    ) -> None:
        self._home, self._owners, self._say = home, settings.telegram.owners, say
        self._url = f"{settings.telegram.api_url}/bot{control_token}/sendMessage"
        self._full = False

    def check(self) -> None:
        if (now := full(self._home, ROOMY_BYTES if self._full else FULL_BYTES)) != self._full:
            self._full, text = now, FULL.format(self._home) if now else ROOMY
            self._say(text)
            threading.Thread(target=self._tell, args=[text], daemon=True).start()

    def _tell(self, text: str) -> None:
        with httpx.Client(timeout=10, verify=ssl.create_default_context(), trust_env=False) as client:
            for owner in self._owners:
                with suppress(httpx.HTTPError):
                    client.post(self._url, data={"chat_id": owner, "text": text})
