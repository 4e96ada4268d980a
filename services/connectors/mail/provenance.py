"""Who wrote a mail and who can read it, from its headers."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from email.utils import getaddresses
from hashlib import sha256

import authres

from ...core.labels import ANYONE, RELAYED, UNVERIFIED, Label, SourceKind, mailbox
from ...core.tools import ADDRESS
from . import headers, relays
from .config import EXCHANGE, MailAccount
from .headers import MAX_FIELD_CHARS, Fields
from .proof import exchange, signatures

DMARC_FAIL = re.compile(r"\bdmarc[ \t]*(?:/[ \t]*\d+[ \t]*)?=[ \t]*fail\b", re.IGNORECASE)


@dataclass(frozen=True)
class Envelope:
    sender: str
    to: list[str]
    cc: list[str]
    reply_to: str
    message_id: str
    authenticated: bool  # it came from `sender`, who may be a relay: only the label says who wrote it
    label: Label
    answered_for: bool = False  # the sender has a department of its own take its replies


def claimed(values: list[str]) -> list[str]:
    """The addresses to show: a best guess where a field is malformed."""
    if listed := [address for value in values for address in headers.lenient_addresses(value)]:
        return listed
    try:
        found = getaddresses([" ".join(value[:MAX_FIELD_CHARS].split()) for value in values])
    except RecursionError:
        return []
    return [address.lower() for _, address in found if ADDRESS.fullmatch(address)]


def _failed(results: list[str]) -> bool:
    """A failure counts in any header, because some servers write one for each check."""
    return any(DMARC_FAIL.search(headers.outline(result) or result) for result in results)


def _passes(results: list[str], authserv_id: str | None) -> set[tuple[str, str, str]]:
    """Only the topmost header can vouch: the owner's server puts its own above any that the sender wrote."""
    if not results or not authserv_id or len(results[0]) > MAX_FIELD_CHARS:
        return set()
    try:
        header = authres.AuthenticationResultsHeader.parse_value(" ".join(results[0].split()))
    except (authres.AuthResError, RecursionError):
        return set()
    return {
        (result.method, part.name, part.value.lower().removeprefix("@"))
        for result in header.results
        for part in getattr(result, "properties", ())
        if header.authserv_id.lower() == authserv_id.lower() and result.result == "pass"
    }


def _vouched(fields: Fields, sender: str, account: MailAccount) -> bool:
    """A server passes a signature however little it covers. Only SPF shows that the mail is no copy."""
    domain = sender.partition("@")[2]
    if account.authserv_id == EXCHANGE:
        passes = exchange.passes(fields)
    else:
        passes = _passes(fields.get("authentication-results", []), account.authserv_id)
    if not passes & {("dmarc", "from", domain), ("dkim", "d", domain), ("dkim", "i", domain)}:
        return False
    direct = passes & {("spf", "mailfrom", sender), ("spf", "mailfrom", domain)}
    return bool(direct) or not signatures.leave_room(fields, domain, account.address.lower())


def _reply_to_is_unsigned(fields: Fields, domain: str) -> bool:
    """Then anyone with a copy of the mail could have added it, and the signature would still pass."""
    return any("reply-to" not in its.covers for its in signatures.related(fields, domain))


def _authenticated(fields: Fields, sender: str, reply_to: str, account: MailAccount, signed: bool) -> bool:
    domain, results = sender.partition("@")[2], fields.get("authentication-results", [])
    return (
        headers.sole_address(fields["from"][0]) == sender
        and (signed or _vouched(fields, sender, account))
        and not _failed(results)
        and not (relays.answered_elsewhere(sender, reply_to) and _reply_to_is_unsigned(fields, domain))
    )


def _readers(fields: Fields, *names: str) -> frozenset[str]:
    values = (value for name in names for value in fields.get(name, []))
    return frozenset(mailbox(address) for value in values for address in headers.addresses(value))


def envelope(
    head: bytes, identity: str, account: MailAccount, *, signed: bool = False, own: Collection[str] = ()
) -> Envelope:
    """`identity` is the mail's place on the server, which its sender cannot choose.

    `signed`: `signatures.proves` holds for it. `own`: the addresses of the owner's other accounts.
    """
    fields = headers.fields(head)
    senders, to, cc, replies = (claimed(fields.get(name, [])) for name in ("from", "to", "cc", "reply-to"))
    sender = senders[0] if senders else ""
    reply_to = replies[0] if replies else sender
    well_formed = bool(sender) and headers.well_formed(head)
    authenticated = well_formed and _authenticated(fields, sender, reply_to, account, signed)
    answered_for = False
    relayed = well_formed and relays.relayed(fields, sender, reply_to)
    digest = sha256(identity.encode() + head).hexdigest()[:16]
    writer = f"{RELAYED}{sender}:{digest}" if relayed else f"{UNVERIFIED}{sender or 'no sender'}:{digest}"
    if not {account.address.lower(), *own}.isdisjoint(senders):
        # The owner's own drafts and sent mail may quote anyone, and a draft's addressee has not seen it.
        writer, readers, authenticated = ANYONE, frozenset[str](), False
    elif not well_formed:
        # Other programs may find other addresses in it, so none is known to have it, and a reply asks.
        readers = frozenset({writer})
    elif authenticated and not relayed:
        writer = mailbox(sender)
        readers = _readers(fields, "to", "cc") | {writer}
        # Since it is no relay, another reply address is a department's. Unsigned, anyone may have put it in.
        if reply_to != sender and not _reply_to_is_unsigned(fields, sender.partition("@")[2]):
            answered_for = mailbox(reply_to) in _readers(fields, "reply-to")
        if answered_for:
            readers |= {mailbox(reply_to)}
    else:
        given = {headers.bracketed(value) for name in ("from", "reply-to") for value in fields.get(name, [])}
        answered = (_readers(fields, "from", "reply-to") | set(map(mailbox, given))) & {mailbox(reply_to)}
        readers = _readers(fields, "to", "cc") | answered | {writer}
    label = Label(frozenset({writer}), readers, frozenset({SourceKind.MAIL.named(sender or "no sender")}))
    message_id = fields.get("message-id", [""])[0]
    return Envelope(sender, to, cc, reply_to, message_id, authenticated, label, answered_for)
