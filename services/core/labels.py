"""The kernel's labels, with Pratique's principals and sources, and their names in the owner's terms."""

import json
from collections.abc import Iterable
from enum import StrEnum

from pydantic import TypeAdapter

from ..kernel.labels import ANYONE as ANYONE
from ..kernel.labels import OUTSIDE as OUTSIDE
from ..kernel.labels import PRIVATE as PRIVATE
from ..kernel.labels import PUBLIC as PUBLIC
from ..kernel.labels import UNKNOWN as UNKNOWN
from ..kernel.labels import UNLABELLED as UNLABELLED
from ..kernel.labels import Label as Label
from ..kernel.labels import Principals as Principals
from ..kernel.labels import Source as Source
from ..kernel.labels import join as join
from .language import tr, tr_later, tr_n

VAULT = "vault"  # writes vault files, and can read nothing
UNVERIFIED = "unverified:"  # how the writer of a mail begins whose sender is not proven
RELAYED = f"{UNVERIFIED}someone via "  # and of one that a list or a form passed on
UPLOADED = "attachment:uploaded-"  # and of a file that the owner sent in the chat, and did not forward
NAMED = "named"  # writes the times and people of the one record that the owner named. The gate trusts it
DELEGATE = "delegate"  # writes the answer of a delegate that has read no outsider's text
LABEL = TypeAdapter(Label)  # for stores


class SourceKind(StrEnum):
    """A source is stored, sent and granted as one text: its kind's value, then its name."""

    VAULT_FILE = "the vault file "
    MAIL = "mail from "
    CONTACT = "your contact "  # one contact's name and address
    OWN_STORE = "your "  # the only kind whose names no outsider chooses
    OTHER = ""

    @classmethod
    def of(cls, source: Source) -> "SourceKind":
        return next(kind for kind in cls if source.startswith(kind))

    def named(self, name: str) -> Source:
        return self.value + name


CONTACTS, FREE_TIMES, MAILBOX = "your contacts", "your free times", "your mailbox"
CONVERSATIONS = "your conversations"
ERRORS = "an error message"  # of a read, which a delegate gets to see
MAIL_SEARCH = "a mail search"  # of the whole mailbox, in words that an outsider chose


def from_vault(label: Label) -> bool:
    """By its sources, because a tap can clear its writers."""
    return SourceKind.VAULT_FILE in map(SourceKind.of, label.sources)


# The released spellings. The kernel knows nothing of the vault.
VAULT_FILE = SourceKind.VAULT_FILE.value
Label.from_vault = property(from_vault)  # type: ignore[attr-defined]


def mailbox(address: str) -> str:
    """The principal that reads and writes under a mail address."""
    return f"mail:{address.lower()}"


def in_quotes(name: str) -> str:
    """For a source: a name that an outsider chose cannot end the quotation, and pass for what follows."""
    return json.dumps(name, ensure_ascii=False)


# Sources and principals are identities, and stay English. These are the names that an owner reads.
SOURCES = (
    tr_later("your todos"),
    tr_later("your contacts"),
    tr_later("your reminders"),
    tr_later("your expenses"),
    tr_later("your invoices"),
    tr_later("your memory"),
    tr_later("your conversations"),
    tr_later("your mailbox"),
    tr_later("your calendar"),
    tr_later("your free times"),
    tr_later("an attachment"),
    tr_later("a mail search"),
    tr_later("a Drive search"),
    tr_later("the web"),
    tr_later("a webhook"),
    tr_later("an error message"),
    tr_later("unlabelled data"),
)
NAMED_SOURCES = (
    tr_later("the vault file {name}"),
    tr_later("mail from {name}"),
    tr_later("your contact {name}"),
    tr_later("the file {name}"),
    tr_later("the MCP server {name}"),
)
PRINCIPALS = {
    "issue": tr_later("those who write in {name}"),
    "repository": tr_later("those who can read {name}"),
    "mcp": tr_later("the MCP server {name}"),
    "unverified": tr_later("{name} (unverified)"),
    "attachment": tr_later("what you attached or forwarded"),
    VAULT: tr_later("a vault file"),
    DELEGATE: tr_later("work in several steps"),
    NAMED: tr_later("the record that you named"),
}


def _source(source: Source) -> str:
    for text in NAMED_SOURCES:
        if source.startswith(start := text.removesuffix("{name}")):
            return tr(text, name=source.removeprefix(start))
    return tr(source) if source in SOURCES else source


def listing(names: Iterable[str], most: int = 5) -> str:
    rarer_first = sorted(set(names), key=lambda name: (SourceKind.of(name) is SourceKind.MAIL, name))
    first, more = ", ".join(map(_source, rarer_first[:most])), len(rarer_first) - most
    return tr_n("{names} and {n} more", "{names} and {n} more", more, names=first) if more > 0 else first


def _principal(principal: str) -> str:
    """Each is `kind:name`, or `kind:name:id` where names are not unique."""
    kind, name, *_ = f"{principal}:".split(":")
    if kind in PRINCIPALS:
        return tr(PRINCIPALS[kind], name=name)
    return name if kind in ("mail", "phone") else kind


def who(principals: Principals) -> str:
    """Principals in the owner's terms."""
    named = listing(map(_principal, principals - {ANYONE}))
    if ANYONE not in principals:
        return named
    return tr("{names} and possibly others", names=named) if named else tr("outsiders")
