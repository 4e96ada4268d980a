"""An IMAP server in memory, behind imaplib's own client: the connector speaks IMAP, with no socket."""

import imaplib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from email import message_from_bytes, policy
from functools import cache
from io import BytesIO
from typing import Any

from imap_tools import BaseMailBox

CAPABILITIES = "IMAP4rev1 MOVE UIDPLUS"
ROLES = ("Drafts", "Sent", "Archive", "Trash", "Junk")
SHARED = "Shared/"  # the namespace of other people's folders
FLAGS = ("SEEN", "DELETED", "DRAFT", "FLAGGED", "ANSWERED")
WORD = re.compile(rb'\{(\d+)\}\r\n|"((?:[^"\\]|\\.)*)"|([()]|[^\s()\[]+(?:\[[^\]]*\]\S*?(?=[\s)]))?)')


@dataclass
class Stored:
    name: str  # its key in the world, if it has one
    content: bytes
    at: datetime
    flags: set[str] = field(default_factory=set)


Test = Callable[[int, Stored], bool]


@cache
def _searchable(content: bytes) -> dict[str, str]:
    mail = message_from_bytes(content)
    fields = {name.upper(): str(policy.default.header_factory("", value)) for name, value in mail.raw_items()}
    texts = (part for part in mail.walk() if part.get_content_maintype() == "text")
    body = "\n".join(part.get_payload(decode=True).decode(errors="replace") for part in texts)
    fields.pop("DKIM-SIGNATURE", None)  # its key is new in each run, and its Base64 can spell a word like CRM
    fields |= {"BODY": body, "TEXT": "\n".join([*fields.values(), body])}
    return {name: text.casefold() for name, text in fields.items()}


def _words(command: bytes) -> Iterator[str]:
    position = 0
    while found := WORD.search(command, position):
        position = found.end() + int(found[1] or 0)
        quoted = re.sub(rb"\\(.)", rb"\1", found[2] or b"")
        word = command[found.end() : position] if found[1] else found[3] or quoted
        yield word.decode(errors="surrogateescape")


def _among(uids: str, held: dict[int, Stored]) -> list[int]:
    parts = uids.replace("*", str(max(held, default=0))).split(",")
    spans = [sorted(map(int, part.split(":"))) for part in parts]
    return [uid for uid in held if any(span[0] <= uid <= span[-1] for span in spans)]


def _day(text: str) -> date:
    return datetime.strptime(text, "%d-%b-%Y").date()


def _test(words: list[str], held: dict[int, Stored]) -> Test:
    """Takes one search key off `words`."""
    key = words.pop(0).upper()
    if key == "(":
        tests = []
        while words[0] != ")":
            tests.append(_test(words, held))
        words.pop(0)
        return lambda *mail: all(test(*mail) for test in tests)
    if key == "OR":
        either, other = _test(words, held), _test(words, held)
        return lambda *mail: either(*mail) or other(*mail)
    if key == "NOT":
        test = _test(words, held)
        return lambda *mail: not test(*mail)
    if key == "ALL":
        return lambda *_: True
    if (flag := key.removeprefix("UN")) in FLAGS:
        return lambda _, mail: (f"\\{flag.title()}" in mail.flags) == (flag == key)
    if key == "UID":
        named = set(_among(words.pop(0), held))
        return lambda uid, _: uid in named
    if key[0].isdigit():  # the mails' numbers in the folder
        named = {uid for n, uid in enumerate(held, 1) if str(n) in key.split(",")}
        return lambda uid, _: uid in named
    if key in ("SINCE", "BEFORE"):
        day = _day(words.pop(0))
        return lambda _, mail: (mail.at.date() >= day) == (key == "SINCE")
    if key not in ("FROM", "TO", "CC", "BCC", "SUBJECT", "BODY", "TEXT", "HEADER"):
        raise NotImplementedError(f"The stand-in cannot search by {key}.")
    name, text = words.pop(0).upper() if key == "HEADER" else key, words.pop(0).casefold()
    return lambda _, mail: name in (fields := _searchable(mail.content)) and text in fields[name]


class Server:
    def __init__(self) -> None:
        self.folders: dict[str, dict[int, Stored]] = {name: {} for name in ("INBOX", *ROLES)}
        self._last = dict.fromkeys(self.folders, 0)
        self._open = self.folders["INBOX"]

    def add(self, folder: str, mail: Stored) -> int:
        self._last[folder] = self._last.get(folder, 0) + 1
        self.folders.setdefault(folder, {})[self._last[folder]] = mail
        return self._last[folder]

    def answer(self, command: bytes) -> bytes:
        tag, verb, *words = _words(command)
        if (verb := verb.upper()) == "UID":
            verb = words.pop(0).upper()
        said: list[bytes] = []
        status = self._carry_out(verb, words, said)
        return b"".join(b"* %s\r\n" % line for line in said) + f"{tag} {status} Done\r\n".encode()

    def _carry_out(self, verb: str, words: list[str], said: list[bytes]) -> str:
        match verb, words:
            case "CAPABILITY", _:
                shares = any(name.startswith(SHARED) for name in self.folders)
                said.append(f"CAPABILITY {CAPABILITIES}{' NAMESPACE' if shares else ''}".encode())
            case "NAMESPACE", _:
                said.append(f'NAMESPACE (("" "/")) (("{SHARED}" "/")) NIL'.encode())
            case "LIST", _:
                marks = {name: f"\\{name}" if name in ROLES else "" for name in self.folders}
                said += [f'LIST ({mark}) "/" "{name}"'.encode() for name, mark in marks.items()]
            case "SELECT" | "EXAMINE", [name]:
                if (name := "INBOX" if name.upper() == "INBOX" else name) not in self.folders:
                    return "NO"
                self._open = self.folders[name]
                said += [b"%d EXISTS" % len(self._open), b"OK [UIDVALIDITY 1] Valid"]
                said.append(b"OK [UIDNEXT %d] Next" % (self._last.get(name, 0) + 1))
            case "APPEND", [name, *more, content]:
                flags = {word for word in more if word.startswith("\\")}
                mail = Stored("", content.encode(errors="surrogateescape"), datetime.now(UTC), flags)
                return f"OK [APPENDUID 1 {self.add(name, mail)}]"
            case "SEARCH", _:
                test = _test(["(", *words[2 if words[0].upper() == "CHARSET" else 0 :], ")"], self._open)
                said.append(b"SEARCH" + b"".join(b" %d" % u for u, m in self._open.items() if test(u, m)))
            case "FETCH", [uids, *items]:
                said += [self._fetched(uid, " ".join(items)) for uid in _among(uids, self._open)]
            case "MOVE", [uids, name]:
                old = _among(uids, self._open)
                new = [self.add(name, replace(self._open.pop(uid))) for uid in old]
                sets = " ".join(",".join(map(str, each)) for each in (old, new))
                said += [f"OK [COPYUID 1 {sets}] Moved".encode()] if old else []
            case "STORE", [uids, how, *flags]:
                for uid in _among(uids, self._open):
                    change = set.union if how.startswith("+") else set.difference
                    self._open[uid].flags = change(self._open[uid].flags, set(flags) - {"(", ")"})
            case "EXPUNGE", [uids]:
                for uid in _among(uids, self._open):
                    if "\\Deleted" in self._open[uid].flags:
                        del self._open[uid]
            case "LOGIN" | "NOOP" | "LOGOUT", _:
                pass
            case _:
                raise NotImplementedError(f"The stand-in has no {verb}.")
        return "OK"

    def _fetched(self, uid: int, items: str) -> bytes:
        mail = self._open[uid]
        facts = f"{uid} FETCH (UID {uid} FLAGS ({' '.join(mail.flags)}) RFC822.SIZE {len(mail.content)}"
        facts += f' INTERNALDATE "{mail.at:%d-%b-%Y %H:%M:%S %z}"'
        if not (part := re.search(r"BODY(?:\.PEEK)?(\[[^\]]*\])", items)):
            return f"{facts})".encode()
        content, head = mail.content, mail.content.partition(b"\r\n\r\n")[0] + b"\r\n"
        if part[1].startswith("[HEADER.FIELDS"):
            names = re.findall(rb"[\w-]+", part[1].upper().encode())[2:]
            fields = re.findall(rb"(?m)^\S.*\r\n(?:[ \t].*\r\n)*", head)
            content = b"".join(f for f in fields if f.partition(b":")[0].upper() in names) + b"\r\n"
        elif part[1] == "[HEADER]":
            content = head + b"\r\n"
        return f"{facts} BODY{part[1]} {{{len(content)}}}\r\n".encode() + content + b")"


class _Client(imaplib.IMAP4):
    def __init__(self, server: Server) -> None:
        self._server, self._pending, self._answer = server, b"", BytesIO(b"* OK Ready\r\n")
        super().__init__()

    def open(self, *_: Any) -> None: ...

    def shutdown(self) -> None: ...

    def read(self, size: int) -> bytes:
        return self._answer.read(size)

    def readline(self) -> bytes:
        return self._answer.readline()

    def send(self, data: bytes) -> None:
        """imaplib sends a literal, and then the end of its command, each by itself."""
        first, self._pending = not self._pending, self._pending + data
        if first and data.endswith(b"}\r\n"):
            self._answer = BytesIO(b"+ Go on\r\n")
        elif first or data == b"\r\n":
            self._answer, self._pending = BytesIO(self._server.answer(self._pending)), b""


class Connection(BaseMailBox):
    def __init__(self, server: Server) -> None:
        self._server = server
        super().__init__()
        self.login("owner", "password", initial_folder=None)

    def _get_mailbox_client(self) -> imaplib.IMAP4:
        return _Client(self._server)
