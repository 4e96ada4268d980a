import asyncio
import logging

from pydantic import ValidationError

from ..core.messages import NOTHING, Answer, File, Perform, Read, Result
from ..core.process import Context, serve
from ..core.settings import Boot, Refusal
from ..core.tools import TOOLS, MailDraft, MailReply, MailSearch, MailSend, Tool
from . import imap, smtp

UNKNOWN_OUTCOME = (
    "The connector stopped in the middle. This may or may not have happened: I did not repeat it."
)

log = logging.getLogger(__name__)


async def carry_out(call: Tool, boot: Boot) -> tuple[Answer, list[File]]:
    if not (account := boot.settings.mail):
        raise Refusal("No mailbox is set up. Add [mail] to config.toml.")
    password = boot.secrets["mail_password"]
    match call:
        case MailSearch():
            return await asyncio.to_thread(imap.search, call, account, password, boot.settings.timezone)
        case MailDraft():
            await asyncio.to_thread(
                imap.save, smtp.compose(call, account.address)[0], "Drafts", account, password
            )
        case MailSend() | MailReply():
            message, recipients = smtp.compose(call, account.address)
            await smtp.send(message, recipients, account, password)
            try:
                await asyncio.to_thread(imap.save, message, "Sent", account, password)
            except Refusal as refusal:
                log.warning("a mail went out, but no copy was saved: %s", refusal)
        case _:
            raise Refusal("No connector has this tool.")
    return NOTHING, []


async def start(context: Context) -> None:
    def fail(message: Read | Perform, error: str) -> None:
        context.post.send("orchestrator", Result(run=message.run, step=message.step, error=error))

    async def handle(message: Read | Perform) -> None:
        try:
            tool = TOOLS.get(message.tool)
            if tool is None or tool.gated() != isinstance(message, Perform):
                raise Refusal("An act must come through the gate.")
            answer, files = await carry_out(tool.model_validate(message.args), context.boot)
            result = Result(run=message.run, step=message.step, answer=answer, files=files)
            context.post.send("orchestrator", result)
        except ValidationError:
            fail(message, "It is not a valid call.")
        except Refusal as refusal:
            fail(message, str(refusal))

    context.post.on(Read, handle, lambda read: fail(read, "The connector failed three times."))
    context.post.on(Perform, handle, lambda act: fail(act, UNKNOWN_OUTCOME), attempts=1)


if __name__ == "__main__":
    serve(start)
