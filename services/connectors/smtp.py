"""Writing and sending mail."""

from email.header import Header
from email.mime.text import MIMEText
from email.policy import compat32
from email.utils import formatdate, make_msgid
from urllib.parse import unquote, urlsplit

import aiosmtplib

from ..core.settings import Mailbox, Refusal
from ..core.tools import MailDraft, MailReply, MailSend

TIMEOUT_S = 60
SUBMISSION_PORT = 587  # starts plain, and must upgrade to TLS


def compose(call: MailSend | MailReply | MailDraft, sender: str) -> tuple[bytes, list[str]]:
    """The message and its recipients."""
    message = MIMEText(call.body, "plain", "utf-8")
    if isinstance(call, MailReply):
        to, cc, subject = [call.m.reply_to], [], call.m.subject
        subject = subject if subject.lower().startswith("re:") else f"Re: {subject}"
        if call.m.message_id:
            message["In-Reply-To"] = message["References"] = call.m.message_id
    else:
        to, cc, subject = call.to, call.cc if isinstance(call, MailSend) else [], call.subject
    message["From"] = sender
    for name, addresses in (("To", to), ("Cc", cc)):
        if addresses:
            message[name] = ", ".join(addresses)
    # Encoded even if it is ASCII where it looks encoded, or the recipient would read what the gate did not.
    plain = subject.isascii() and subject.isprintable() and "=?" not in subject and len(subject) < 900
    message["Subject"] = subject if plain else Header(subject, "utf-8", header_name="Subject").encode()
    message["Date"] = formatdate()
    message["Message-ID"] = make_msgid(domain=sender.partition("@")[2])
    return message.as_bytes(policy=compat32.clone(linesep="\r\n", max_line_length=0)), to + cc


async def send(message: bytes, recipients: list[str], account: Mailbox, password: str) -> None:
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
    sending = False
    try:
        await client.connect()
        await client.ehlo()
        if secure or client.supports_extension("auth"):
            await client.login(unquote(url.username or account.address), password)
        await client.mail(account.address)
        for recipient in recipients:  # one refusal stops the mail, so that it goes to all or to none
            await client.rcpt(recipient)
        sending = True
        await client.data(message)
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
        if sending:
            raise Refusal("The mail server broke off. The mail may or may not have gone out.") from None
        raise Refusal(
            f"Sending failed ({type(error).__name__}). Check mail.smtp_url, or try later."
        ) from None
    finally:
        client.close()
