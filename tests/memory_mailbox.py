"""A mailbox in memory, whose folders a test reads and fills as lists."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta, timezone

from bench.week import imap

FIRST_DAY = datetime(2026, 3, 1, 9, tzinfo=timezone(timedelta(hours=1)))


class Mailbox(imap.Server):
    """A mail's UID is its place in its list, and one that has left is None. One comes each day."""

    def __init__(self):
        super().__init__()
        self.lists, self.fails = defaultdict(list), lambda command: None
        self.first_day = FIRST_DAY

    def flags(self, folder="INBOX"):
        return [sorted(mail.flags) for mail in self.folders[folder].values()]

    def deliver(self, mail, folder="INBOX"):
        """It comes now."""
        self.lists[folder].append(mail)
        stored = imap.Stored("", mail, datetime.now(UTC))
        self.folders.setdefault(folder, {})[len(self.lists[folder])] = stored

    def answer(self, command):
        self.fails(command)
        for name, mails in self.lists.items():
            held = self.folders.setdefault(name, {})
            now = {uid: self._stored(held.get(uid), uid, mail) for uid, mail in enumerate(mails, 1) if mail}
            held.clear()
            held.update(now)
            self._last[name] = len(mails)
        answer = super().answer(command)
        for name, held in self.folders.items():
            uids = range(1, self._last[name] + 1)
            self.lists[name][:] = [held[uid].content if uid in held else None for uid in uids]
        return answer

    def _stored(self, old, uid, mail):
        return old if old and old.content is mail else imap.Stored("", mail, self.first_day + timedelta(uid))
