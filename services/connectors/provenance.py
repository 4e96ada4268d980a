"""Who wrote a mail and who can read it, from its headers."""

from dataclasses import dataclass
from email.parser import BytesHeaderParser
from email.utils import getaddresses
from hashlib import sha256

import authres

from ..core.labels import ANYONE, Label, mailbox
from ..core.settings import Mailbox
from ..core.tools import ADDRESS

MAX_HEADER_CHARS = 20_000


@dataclass(frozen=True)
class Envelope:
    sender: str
    to: list[str]
    cc: list[str]
    reply_to: str
    message_id: str
    authenticated: bool
    label: Label


def _addresses(values: list[str]) -> list[str]:
    try:
        found = getaddresses([" ".join(value[:MAX_HEADER_CHARS].split()) for value in values])
    except RecursionError:
        return []
    return [address.lower() for _, address in found if ADDRESS.fullmatch(address)]


def _vouched(results: list[str], authserv_id: str | None, domain: str) -> bool:
    """Only the topmost header counts: the owner's server puts its own above any that the sender wrote."""
    if not results or not authserv_id:
        return False
    try:
        header = authres.AuthenticationResultsHeader.parse_value(
            " ".join(results[0][:MAX_HEADER_CHARS].split())
        )
    except (authres.AuthResError, RecursionError):
        return False
    proofs = {("dmarc", "from"), ("dkim", "d"), ("dkim", "i")}
    return header.authserv_id.lower() == authserv_id.lower() and any(
        result.result == "pass"
        and (result.method, part.name) in proofs
        and part.value.lower().removeprefix("@") == domain
        for result in header.results
        for part in getattr(result, "properties", ())
    )


def envelope(head: bytes, identity: str, account: Mailbox) -> Envelope:
    """`identity` is the mail's place on the server, which its sender cannot choose."""
    headers: dict[str, list[str]] = {}
    for name, value in BytesHeaderParser().parsebytes(head).raw_items():
        headers.setdefault(name.lower(), []).append(value)
    senders, to, cc, replies = (
        _addresses(headers.get(name, [])) for name in ("from", "to", "cc", "reply-to")
    )
    sender = senders[0] if senders else ""
    reply_to = replies[0] if replies else sender
    alone = len(senders) == len(headers.get("from", [])) == 1
    results = headers.get("authentication-results", [])
    authenticated = alone and _vouched(results, account.authserv_id, sender.partition("@")[2])
    readers = frozenset(map(mailbox, to + cc))
    if sender == account.address.lower():
        # The owner's own drafts and sent mail may quote anyone, and a draft's addressee has not seen it.
        writer, readers, authenticated = ANYONE, frozenset(), False
    elif authenticated:
        writer = mailbox(sender)
        readers |= {writer}
    else:
        writer = f"unverified:{sender or 'no sender'}:{sha256(identity.encode() + head).hexdigest()[:16]}"
        readers |= {writer, mailbox(reply_to)}
    label = Label(frozenset({writer}), readers, frozenset({f"mail from {sender or 'no sender'}"}))
    message_id = headers.get("message-id", [""])[0].strip()
    return Envelope(sender, to, cc, reply_to, message_id, authenticated, label)
