"""Relays on loopback that give a real Dovecot the habits of other IMAP servers.

They follow the providers' documentation and the protocol logs in public bug reports. None was compared with
a live provider.
"""

import imaplib
import re
import select
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from itertools import count
from socketserver import BaseRequestHandler, ThreadingTCPServer

from pratique.launcher.demo.stage import MAIL_PASSWORD

# Protocol text is held as Latin-1, so that a character is a byte.
LITERAL = re.compile(r"\{(\d+)(\+?)\}\r\n\Z")
TOKEN = re.compile(r'[()]|"((?:[^"\\]|\\.)*)"|\{(\d+)\+?\}\r\n|(?:[^\s()\[]|\[[^\]]*\])+')
TEXT_KEYS = ("SUBJECT", "FROM", "TO", "CC", "BCC", "BODY", "TEXT")
EXTENSIONS = {
    "MOVE": "MOVE",
    "UID EXPUNGE": "UIDPLUS",
    "NAMESPACE": "NAMESPACE",
    "ID": "ID",
    "SORT": "SORT",
    "THREAD": "THREAD=REFERENCES",
    "ENABLE": "ENABLE",
    "UNSELECT": "UNSELECT",
    "IDLE": "IDLE",
    "GETACL": "ACL",
    "MYRIGHTS": "ACL",
}


class Quoted(str):
    """A string that came in quotes or as a literal, and so is no keyword."""


class Literal(Quoted):
    pass


def tokens(text):
    found, at = [], 0
    while match := TOKEN.search(text, at):
        at = match.end()
        if match[2]:
            found.append(Literal(text[at : (at := at + int(match[2]))]))
        elif match[1] is not None:
            found.append(Quoted(re.sub(r"\\(.)", r"\1", match[1])))
        else:
            found.append(match[0])
    return found


def quoted(text):
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def written(words):
    """For Dovecot, which needs no pause before a literal."""
    text, previous = "", "("
    for word in words:
        if keyword(previous) != "(" and keyword(word) != ")":
            text += " "
        if isinstance(word, Literal):
            text += f"{{{len(word)}+}}\r\n{word}"
        else:
            text += quoted(word) if isinstance(word, Quoted) else word
        previous = word
    return text


def keyword(word):
    return "" if isinstance(word, Quoted) else word.upper()


@dataclass
class Command:
    tag: str
    by_uid: bool
    name: str
    args: list

    @classmethod
    def parse(cls, text):
        tag, name, *args = tokens(text)
        if name.upper() == "UID":
            return cls(tag, True, args[0].upper(), args[1:])
        return cls(tag, False, name.upper(), args)

    def has(self, *keywords):
        return any(keyword(word) in keywords for word in self.args)

    def answer(self, text):
        return [f"{self.tag} {text}\r\n"]


class Line:
    """One end of an IMAP connection."""

    def __init__(self, connection):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connection, self.file = connection, connection.makefile("rb")

    def read(self, invite=False):
        """A line with all its literals."""
        text = ""
        while line := self.file.readline().decode("latin-1"):
            text += line
            if not (literal := LITERAL.search(line)):
                return text
            if invite and not literal[2]:
                self.write("+ Go on\r\n")
            text += self.file.read(int(literal[1])).decode("latin-1")
        raise ConnectionResetError

    def has_more(self):
        self.connection.setblocking(False)
        try:
            return bool(self.file.peek(1))
        finally:
            self.connection.setblocking(True)

    def write(self, text):
        self.connection.sendall(text.encode("latin-1"))

    def close(self):
        self.file.close()
        self.connection.close()


class Session(BaseRequestHandler):
    logged_in = identified = secure = read_only = False
    folder = None

    def handle(self):
        relay = self.server
        self.client = Line(self.request)
        self.dovecot = Line(socket.create_connection(("127.0.0.1", relay.behind.port)))
        relay.sessions.append(self)
        with suppress(OSError):
            self.dovecot.read()
            self.client.write(relay.greeting)
            while True:
                relay.heard.append(text := self.client.read(invite=True))
                answer = relay.answer(self, Command.parse(text))
                self.client.write("".join(answer))

    def finish(self):
        self.client.close()
        self.dovecot.close()

    def pass_on_news(self):
        """Until the client has something to say."""
        client, dovecot = self.client.connection, self.dovecot.connection
        while self.dovecot.has_more() or client not in select.select([client, dovecot], [], [])[0]:
            self.client.write(self.dovecot.read())

    def ask(self, command, args=None):
        """Dovecot's answer, the tagged line last."""
        name = ["UID", command.name] if command.by_uid else [command.name]
        self.dovecot.write(written([command.tag, *name, *(command.args if args is None else args)]) + "\r\n")
        lines = []
        while not (line := self.dovecot.read()).startswith(f"{command.tag} "):
            if line.startswith("+"):  # AUTHENTICATE or IDLE
                self.client.write(line)
                if command.name == "IDLE":
                    self.pass_on_news()
                self.server.heard.append(more := self.client.read())
                self.dovecot.write(more)
            else:
                lines.append(line)
        return [*lines, line]


def succeeded(lines):
    return lines[-1].split()[1] == "OK"


class Relay(ThreadingTCPServer):
    """Offers only these capabilities, and refuses the commands of any other. `heard` has all it was told."""

    allow_reuse_address = True
    greeting = "* OK Ready\r\n"
    before_login = "IMAP4rev1 AUTH=PLAIN"
    offers = "IMAP4rev1 LITERAL+ CHILDREN IDLE UNSELECT NAMESPACE UIDPLUS MOVE ESEARCH SPECIAL-USE"

    def __init__(self, behind, port=0, without=()):
        super().__init__(("127.0.0.1", port), Session)
        self.behind, self.user, self.port = behind, behind.user, self.server_address[1]
        self.url = f"imap://{self.user}@127.0.0.1:{self.port}"
        self.offered = [name for name in self.offers.split() if name not in without]
        self.heard, self.sessions = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        for session in self.sessions:
            with suppress(OSError):
                session.client.connection.shutdown(socket.SHUT_RDWR)
        self.server_close()

    def capabilities(self, session):
        return " ".join(self.offered) if session.logged_in else self.before_login

    def needs(self, command):
        if command.name == "SEARCH" and command.has("RETURN"):
            return "ESEARCH"
        if command.name == "SEARCH" and command.has("OLDER", "YOUNGER"):
            return "WITHIN"
        if command.name == "LIST" and command.has("("):
            return "LIST-STATUS" if command.has("STATUS") else "LIST-EXTENDED"
        return EXTENSIONS.get(command.name) or EXTENSIONS.get(f"UID {command.name}" if command.by_uid else "")

    def answer(self, session, command):
        if command.name == "CAPABILITY":
            return [f"* CAPABILITY {self.capabilities(session)}\r\n", *command.answer("OK Done")]
        if self.needs(command) not in (None, *self.offered):
            return command.answer("BAD Unknown command or argument")
        lines = self.carry_out(session, command)
        if command.name in ("LOGIN", "AUTHENTICATE") and succeeded(lines):
            session.logged_in = True
            return command.answer("OK Logged in")
        if command.name in ("SELECT", "EXAMINE"):
            name = "INBOX" if command.args[0].upper() == "INBOX" else str(command.args[0])
            session.folder, session.read_only = name if succeeded(lines) else None, command.name == "EXAMINE"
        if "UIDPLUS" not in self.offered and command.name in ("COPY", "MOVE", "APPEND"):
            return [re.sub(r"\[(COPY|APPEND)UID [^\]]*\] ", "", line) for line in lines]
        return lines

    def carry_out(self, session, command):
        return session.ask(command)


def rewritten(args, matches):
    """A search in which `matches(key, text)` may replace a key by its own. It gives None to leave it."""
    words, result = list(args), []
    while words:
        key, size = keyword(words[0]), 1
        if key == "HEADER":
            key, size = words[1].upper(), 3
        elif key in (*TEXT_KEYS, "X-GM-MSGID", "X-GM-THRID", "X-GM-LABELS", "X-GM-RAW"):
            size = 2
        taken, words = words[:size], words[size:]
        result += (size > 1 and matches(key, taken[-1])) or taken
    return result


NOTHING = ["(", "NOT", "ALL", ")"]


class Yahoo(Relay):
    """Refuses any CHARSET. Without one, text that is not ASCII finds nothing."""

    offers = (
        "IMAP4rev1 ID MOVE NAMESPACE UIDPLUS LITERAL+ CHILDREN UNSELECT IDLE ENABLE LIST-EXTENDED LIST-STATUS"
        " SPECIAL-USE"
    )

    def carry_out(self, session, command):
        if command.name != "SEARCH":
            return session.ask(command)
        if command.has("CHARSET"):
            return command.answer("BAD [CLIENTBUG] UID SEARCH Command arguments invalid")
        return session.ask(
            command, rewritten(command.args, lambda _, text: None if text.isascii() else NOTHING)
        )


class Outlook(Relay):
    """Searches in ASCII only, and finds nothing by the References header."""

    offers = "IMAP4 IMAP4rev1 SASL-IR UIDPLUS MOVE ID UNSELECT CHILDREN IDLE NAMESPACE LITERAL+"

    def carry_out(self, session, command):
        if command.name != "SEARCH":
            return session.ask(command)
        if keyword(command.args[0]) == "CHARSET" and command.args[1].upper() != "US-ASCII":
            return command.answer("NO [BADCHARSET (US-ASCII)] The specified charset is not supported.")
        if any(not word.isascii() and not isinstance(word, Literal) for word in command.args):
            return command.answer("BAD Command Error. 11")
        return session.ask(command, rewritten(command.args, self.matches))

    def matches(self, key, text):
        return NOTHING if key == "REFERENCES" or not text.isascii() else None


class NetEase(Relay):
    """163.com opens no folder until the client has named itself."""

    before_login = offers = "IMAP4rev1 SPECIAL-USE ID LITERAL+ UIDPLUS"

    def carry_out(self, session, command):
        if command.name == "ID" and len(command.args) > 2:
            session.identified = True
        if command.name in ("SELECT", "EXAMINE") and not session.identified:
            return command.answer(f"NO {command.name} Unsafe Login")
        return session.ask(command)


class Refusing(Relay):
    """Takes the login, and gives `refusal` to each of `commands`, in one folder or in all."""

    def __init__(self, behind, commands, refusal, folder=None):
        super().__init__(behind)
        self.commands, self.refusal, self.folder = commands, refusal, folder

    def carry_out(self, session, command):
        if command.name in self.commands and self.folder in (None, session.folder):
            return command.answer(self.refusal)
        return session.ask(command)


class StartTls(Relay):
    """Upgrades with `context`, unless it has a `fault`. It takes a password with or without TLS."""

    def __init__(self, behind, context, fault=None, port=0):
        super().__init__(behind, port)
        self.context, self.fault = context, fault
        self.url = f"imap+starttls://{self.user}@127.0.0.1:{self.port}"
        self.in_clear = []
        if fault == "says that no login is needed":
            self.greeting = "* PREAUTH Ready\r\n"

    def capabilities(self, session):
        upgrade = "" if session.secure or self.fault == "does not offer it" else " STARTTLS"
        return super().capabilities(session) + upgrade

    def answer(self, session, command):
        if not session.secure:
            self.in_clear.append(command.name)
        if command.name != "STARTTLS":
            return super().answer(session, command)
        if self.fault in ("does not offer it", "says that no login is needed"):
            return command.answer("BAD Unknown command")
        if self.fault == "refuses it":
            return command.answer("NO TLS is not available now")
        session.client.write(*command.answer("OK Begin"))
        if self.fault == "hangs up":
            raise ConnectionResetError
        if self.fault == "goes on in clear":
            session.client.connection.recv(65_536)
            return ["* OK Still here\r\n"]
        session.client.file.close()
        session.client = Line(self.context.wrap_socket(session.client.connection, server_side=True))
        session.secure = True
        return []


@dataclass
class Labelled:
    """A mail at Gmail. Its labels are folder names, and `uids` says where Dovecot has its copies."""

    raw: bytes
    id: int
    thread: int
    arrived: str
    flags: set
    labels: set
    uids: dict = field(default_factory=dict)

    def __post_init__(self):
        self.parsed = message_from_bytes(self.raw, policy=policy.default)

    def text(self, key):
        parts = [part.get_content() for part in self.parsed.walk() if part.get_content_maintype() == "text"]
        if key == "TEXT":
            parts += [self.text(name) for name in ("SUBJECT", "FROM", "TO", "CC")]
        return " ".join(parts if key in ("BODY", "TEXT") else self.parsed.get_all(key, []))


def words(text):
    return " ".join(["", *re.findall(r"\w+", text.casefold()), ""])


class Gmail(Relay):
    """Folders are labels on one store of mail, and searches match whole words.

    The relay holds the store, and copies each change to Dovecot, which answers the reads. Reports do not show
    whether a move to All Mail gives a COPYUID, so `copyuid` chooses.
    """

    greeting = "* OK Gimap ready\r\n"
    before_login = "IMAP4rev1 UNSELECT IDLE NAMESPACE ID CHILDREN X-GM-EXT-1 SASL-IR AUTH=PLAIN"
    offers = (
        "IMAP4rev1 UNSELECT IDLE NAMESPACE ID CHILDREN X-GM-EXT-1 UIDPLUS ENABLE MOVE ESEARCH LIST-EXTENDED"
        " LIST-STATUS LITERAL- SPECIAL-USE"
    )
    ROLES = ("All", "Sent", "Drafts", "Trash", "Junk", "Flagged", "Important")
    ENGLISH = ("All Mail", "Sent Mail", "Drafts", "Trash", "Spam", "Starred", "Important")
    GERMAN = ("Alle Nachrichten", "Gesendet", "Entw&APw-rfe", "Papierkorb", "Spam", "Markiert", "Wichtig")

    def __init__(self, behind, parent="[Gmail]", names=ENGLISH, copyuid=True):
        super().__init__(behind)
        self.role = {role: f"{parent}/{name}" for role, name in zip(self.ROLES, names, strict=True)}
        self.all, self.bins = self.role["All"], {self.role["Trash"], self.role["Junk"]}
        self.system = {"\\Inbox": "INBOX", "\\Draft": self.role["Drafts"], "\\Spam": self.role["Junk"]}
        self.system |= {f"\\{role}": self.role[role] for role in ("Sent", "Trash", "Important")}
        self.copyuid, self.mails, self.validity = copyuid, [], {}
        self.ids, self.lock = count(1_700_000_000_000_000_001), threading.RLock()
        self.store = imaplib.IMAP4("127.0.0.1", behind.port)
        self.store.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.store.login(behind.user, MAIL_PASSWORD)
        for name in self.role.values():
            self.store.create(quoted(name))

    def __exit__(self, *_):
        super().__exit__()
        self.store.logout()

    def deliver(self, raw, *labels, flags=(), arrived=None):
        when = arrived or imaplib.Time2Internaldate(time.time())
        with self.lock:
            mail = Labelled(raw, id := next(self.ids), id, when, set(flags), set(labels) - {self.all})
            parents = f"{mail.text('References')} {mail.text('In-Reply-To')}".split()
            mail.thread = next((old.thread for old in self.mails if old.text("Message-ID") in parents), id)
            self.mails.append(mail)
            self.mirror(mail)
            return mail

    def file_sent(self, raw):
        """What Gmail's SMTP server does with each mail that it accepts."""
        self.deliver(b"Received: by smtp.gmail.example\r\n" + raw, self.role["Sent"], flags=["\\Seen"])

    def folders(self, mail):
        starred = {self.role["Flagged"]} if "\\Flagged" in mail.flags else set()
        return mail.labels & self.bins or mail.labels | starred | {self.all}

    def mirror(self, mail):
        wanted = self.folders(mail) if mail in self.mails else set()
        flags = f"({' '.join(mail.flags)})"
        for folder, uid in list(mail.uids.items()):
            self.store.select(quoted(folder))
            self.store.uid("STORE", str(uid), "FLAGS", flags if folder in wanted else "(\\Deleted)")
            if folder not in wanted:
                self.store.expunge()
                del mail.uids[folder]
        for folder in wanted - set(mail.uids):
            self.store.create(quoted(folder))
            _, (said,) = self.store.append(quoted(folder), flags, mail.arrived, mail.raw)
            self.validity[folder], mail.uids[folder] = map(int, re.search(rb"UID (\d+) (\d+)", said).groups())

    def carry_out(self, session, command):
        handler = getattr(self, f"on_{command.name.lower()}", None)
        selected = session.folder or command.name in ("LIST", "APPEND")
        if not (handler and session.logged_in and selected):
            return session.ask(command)
        with self.lock:
            return handler(session, command)

    def on_list(self, session, command):
        lines = session.ask(command)
        for role, name in self.role.items():
            ends = (f" {name}\r\n", f" {quoted(name)}\r\n")
            lines = [line.replace("(", f"(\\{role} ", 1) if line.endswith(ends) else line for line in lines]
        return [line.replace(" )", ")") for line in lines]

    def held(self, folder):
        return {mail.uids[folder]: mail for mail in self.mails if folder in mail.uids}

    def chosen(self, session, command):
        args = ["UID", command.args[0]] if command.by_uid else command.args[:1]
        lines = session.ask(Command("relay", True, "SEARCH", args))
        uids = next(line for line in lines if line.startswith("* SEARCH")).split()[2:]
        held = self.held(session.folder)
        return {int(uid): held[int(uid)] for uid in uids if int(uid) in held}

    def news(self, session):
        return session.ask(Command("relay", False, "NOOP", []))[:-1]

    def exists(self, folder):
        return self.store.status(quoted(folder), "(MESSAGES)")[0] == "OK"

    def on_search(self, session, command):
        def matches(key, text):
            text = text.encode("latin-1").decode(errors="replace")
            uids = [str(uid) for uid, mail in self.held(session.folder).items() if self.fits(mail, key, text)]
            return ["UID", ",".join(uids)] if uids else NOTHING

        if command.has("X-GM-RAW"):
            return command.answer("BAD This stand-in has no X-GM-RAW")
        return [*self.news(session), *session.ask(command, rewritten(command.args, matches))]

    def fits(self, mail, key, text):
        if key in ("X-GM-MSGID", "X-GM-THRID"):
            return int(text) == (mail.id if key == "X-GM-MSGID" else mail.thread)
        if key == "X-GM-LABELS":
            return self.system.get(text, text) in mail.labels
        return key != "REFERENCES" and words(text) in words(mail.text(key))

    def on_fetch(self, session, command):
        own = [keyword(word) for word in command.args if keyword(word).startswith("X-GM-")]
        if not own:
            return session.ask(command)
        rest = [word for word in command.args[1:] if keyword(word) not in (*own, "(", ")", "UID")]
        lines = session.ask(command, [command.args[0], "(", "UID", *rest, ")"])
        held, shown = self.held(session.folder), {name: label for label, name in self.system.items()}

        def extended(match):
            mail = held[int(match[2])]
            labels = " ".join(quoted(shown.get(name, name)) for name in mail.labels - {session.folder})
            values = {"X-GM-MSGID": mail.id, "X-GM-THRID": mail.thread, "X-GM-LABELS": f"({labels})"}
            return match[1] + "".join(f"{item} {values[item]} " for item in own) + f"UID {match[2]}"

        return [re.sub(r"\A(\* \d+ FETCH \()UID (\d+)", extended, line) for line in lines]

    def on_append(self, session, command):
        folder, *middle, raw = command.args
        if not self.exists(folder):
            return command.answer("NO [TRYCREATE] No such folder")
        flags = [word for word in middle if keyword(word) not in ("", "(", ")")]
        arrived = next((quoted(word) for word in middle if isinstance(word, Quoted)), None)
        mail = self.deliver(raw.encode("latin-1"), str(folder), flags=flags, arrived=arrived)
        return command.answer(f"OK [APPENDUID {self.validity[folder]} {mail.uids[folder]}] (Success)")

    def label(self, mail, folder):
        if folder == self.role["Flagged"]:
            mail.flags.add("\\Flagged")
        elif folder in self.bins:
            mail.labels = {folder}
        else:
            mail.labels = (mail.labels | {folder}) - self.bins - {self.all}

    def unlabel(self, mail, folder):
        """All Mail is no label, so nothing leaves it this way."""
        mail.labels.discard(folder)
        if folder == self.role["Flagged"]:
            mail.flags.discard("\\Flagged")

    def on_copy(self, session, command):
        target = "INBOX" if command.args[1].upper() == "INBOX" else str(command.args[1])
        if not self.exists(target):
            return command.answer("NO [TRYCREATE] No such folder")
        if command.name == "MOVE" and session.read_only:
            return command.answer("NO The folder is read-only")
        mails = self.chosen(session, command)
        for mail in mails.values():
            if command.name == "MOVE":
                self.unlabel(mail, session.folder)
            self.label(mail, target)
            self.mirror(mail)
        code = ""
        if mails and (self.copyuid or target != self.all):
            old, new = ",".join(map(str, mails)), ",".join(str(mail.uids[target]) for mail in mails.values())
            code = f"[COPYUID {self.validity[target]} {old} {new}] "
        return [*self.news(session), *command.answer(f"OK {code}(Success)")]

    on_move = on_copy

    def on_store(self, session, command):
        if session.read_only:
            return command.answer("NO The folder is read-only")
        how, given = command.args[1].upper(), {str(word) for word in command.args[2:]} - {"(", ")"}
        for mail in self.chosen(session, command).values():
            if "X-GM-LABELS" in how:
                for name in given:
                    (self.unlabel if how[0] == "-" else self.label)(mail, self.system.get(name, name))
            else:
                mail.flags = {"+": mail.flags | given, "-": mail.flags - given}.get(how[0], set(given))
            if "\\Deleted" in mail.flags:  # by default Gmail expunges at once
                mail.flags.remove("\\Deleted")
                self.unlabel(mail, session.folder)
                if session.folder in (*self.bins, self.role["Drafts"]):
                    self.mails.remove(mail)
            self.mirror(mail)
        return [*self.news(session), *command.answer("OK Success")]
