"""Sending mail."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import unquote, urlsplit

import aiosmtplib

from ..core.settings import Mailbox, Refusal

TIMEOUT_S = 60
SUBMISSION_PORT = 587  # starts plain, and must upgrade to TLS


@asynccontextmanager
async def _session(account: Mailbox, password: str) -> AsyncIterator[aiosmtplib.SMTP]:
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
    try:
        await client.connect()
        await client.ehlo()
        if secure or client.supports_extension("auth"):
            await client.login(unquote(url.username or account.address), password)
        yield client
    except aiosmtplib.SMTPAuthenticationError:
        raise Refusal(
            "The mail server refused the login. Check mail.smtp_url and the mail password."
        ) from None
    except aiosmtplib.SMTPRecipientRefused as error:
        raise Refusal(f"The mail server refused the address {error.recipient}. Nothing was sent.") from None
    except aiosmtplib.SMTPResponseException as error:
        raise Refusal(
            f"The mail server refused the mail, with code {error.code}. Nothing was sent."
        ) from None
    except (aiosmtplib.SMTPException, OSError) as error:
        raise Refusal(
            f"Sending failed ({type(error).__name__}). Check mail.smtp_url, or try later."
        ) from None
    finally:
        client.close()


async def check(account: Mailbox, password: str) -> None:
    async with _session(account, password):
        pass


async def send(message: bytes, recipients: list[str], account: Mailbox, password: str) -> None:
    async with _session(account, password) as client:
        eight_bit = not message.isascii() and client.supports_extension("8bitmime")
        await client.mail(account.address, options=["BODY=8BITMIME"] if eight_bit else [])
        for recipient in recipients:  # one refusal stops the mail, so that it goes to all or to none
            await client.rcpt(recipient)
        try:
            await client.data(message)
        except aiosmtplib.SMTPResponseException:
            raise
        except (aiosmtplib.SMTPException, OSError):
            raise Refusal("The mail server broke off. The mail may or may not have gone out.") from None
