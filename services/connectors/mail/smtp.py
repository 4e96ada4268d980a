"""Sending mail."""

import asyncio
import re
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import cast
from urllib.parse import unquote, urlsplit

import aiosmtplib

from ...core.errors import Interrupted, OutcomeUnknown, Refusal
from ...core.language import tr, tr_later
from ..logins import Grant, Secret
from ..logins.mail_refusals import refused
from .config import MailAccount

TIMEOUT_S = 60  # of silence
LAST_ANSWER_S = 600  # as RFC 5321 asks: by then the server has the mail, and may be scanning it
MAX_UPLOAD_S = 3600
BLOCK_BYTES = 32_768
SUBMISSION_PORT = 587  # starts plain, and must upgrade to TLS
UNCONFIRMED = tr_later(
    "The mail server did not confirm the mail, so it may or may not have gone out. "
    "I did not repeat it: ask the recipient before you send it again."
)


async def _authenticate(client: aiosmtplib.SMTP, user: str, secret: Secret) -> None:
    if not isinstance(secret, Grant):
        await client.login(user, secret)
        return
    try:
        await client.auth_xoauth2(user, await asyncio.to_thread(secret.token))
    except aiosmtplib.SMTPAuthenticationError as error:
        if error.code < 500:
            raise
        client.close()  # a server may have hung up. The token can have been withdrawn before its time
        token = await asyncio.to_thread(secret.token, fresh=True)
        await client.connect()
        await client.auth_xoauth2(user, token)


def _by_code(code: int) -> type[Refusal]:
    return Interrupted if 400 <= code < 500 else Refusal


@asynccontextmanager
async def _session(account: MailAccount, secret: Secret) -> AsyncIterator[aiosmtplib.SMTP]:
    url = urlsplit(account.smtp_url)
    secure = url.scheme == "smtps"
    port = url.port or (465 if secure else 25)
    upgrade = secure and port == SUBMISSION_PORT
    client = aiosmtplib.SMTP(
        hostname=url.hostname,
        port=port,
        local_hostname=account.address.partition("@")[2],
        use_tls=secure and not upgrade,
        start_tls=upgrade,
        timeout=TIMEOUT_S,
    )
    if isinstance(secret, Grant):
        await asyncio.to_thread(secret.token)  # so that an ended sign-in opens no connection
    try:
        await client.connect()
        await client.ehlo()
        if secure or client.supports_extension("auth"):
            await _authenticate(client, unquote(url.username or account.address), secret)
        yield client
    except aiosmtplib.SMTPAuthenticationError as error:
        if error.code < 500:
            raise Interrupted(
                tr(
                    "The mail server takes no login now (code {code}). Nothing was sent. Try later.",
                    code=error.code,
                )
            ) from None
        raise refused(secret, account.address, url.hostname or "", error.message) or Refusal(
            tr("The mail server refused the login. Check mail.smtp_url and the mail password.")
        ) from None
    except aiosmtplib.SMTPRecipientRefused as error:
        raise _by_code(error.code)(
            tr("The mail server refused the address {address}. Nothing was sent.", address=error.recipient)
        ) from None
    except aiosmtplib.SMTPResponseException as error:
        raise _by_code(error.code)(
            tr("The mail server refused the mail, with code {code}. Nothing was sent.", code=error.code)
        ) from None
    except (aiosmtplib.SMTPException, OSError) as error:
        raise Interrupted(
            tr(
                "The connection to the mail server failed ({kind}). Nothing was sent. "
                "Check mail.smtp_url, or try later.",
                kind=type(error).__name__,
            )
        ) from None
    finally:
        client.close()


async def check(account: MailAccount, secret: Secret) -> None:
    async with _session(account, secret):
        pass


async def _upload(writer: asyncio.StreamWriter, message: bytes) -> None:
    """In blocks, with little held in buffers, so that the time limit is on silence and not on the whole."""
    writer.transport.set_write_buffer_limits(BLOCK_BYTES)
    with suppress(OSError):  # not every kernel has it
        connection = writer.get_extra_info("socket")
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, BLOCK_BYTES)
    lines = b"".join(line + b"\r\n" for line in message.splitlines())
    stuffed = re.sub(rb"(?m)^\.", b"..", lines)
    async with asyncio.timeout(MAX_UPLOAD_S):
        for start in range(0, len(stuffed), BLOCK_BYTES):
            writer.write(stuffed[start : start + BLOCK_BYTES])
            async with asyncio.timeout(TIMEOUT_S):
                await writer.drain()


async def _data(client: aiosmtplib.SMTP, message: bytes) -> None:
    """Not `client.data`, which has one time limit for the upload and the answer together.

    A server takes a mail only at the final dot, so whatever fails before that has sent nothing.
    """
    answer = await client.execute_command(b"DATA")
    if answer.code != aiosmtplib.SMTPStatus.start_input:
        raise aiosmtplib.SMTPDataError(answer.code, "")
    transport, protocol = cast(asyncio.Transport | None, client.transport), client.protocol
    if not (transport and protocol):
        raise ConnectionResetError
    writer = asyncio.StreamWriter(transport, protocol, None, asyncio.get_running_loop())
    try:
        await _upload(writer, message)
        writer.write(b".\r\n")
        try:
            answer = await protocol.read_response(LAST_ANSWER_S)
        except (aiosmtplib.SMTPException, OSError):
            raise OutcomeUnknown(tr(UNCONFIRMED)) from None
    finally:
        transport.abort()  # `close` would go on sending what is left
    if 400 <= answer.code < 600:
        raise aiosmtplib.SMTPDataError(answer.code, "")
    if answer.code != aiosmtplib.SMTPStatus.completed:
        raise OutcomeUnknown(tr(UNCONFIRMED))


async def send(message: bytes, recipients: list[str], account: MailAccount, secret: Secret) -> None:
    async with _session(account, secret) as client:
        options = [f"SIZE={len(message)}"] if client.supports_extension("size") else []
        if not message.isascii() and client.supports_extension("8bitmime"):
            options.append("BODY=8BITMIME")
        await client.mail(account.address, options=options)
        for recipient in recipients:  # one refusal stops the mail, so that it goes to all or to none
            await client.rcpt(recipient)
        await _data(client, message)
