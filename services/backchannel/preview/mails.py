"""The views of the mail tools."""

from collections.abc import Callable, Iterator
from typing import Any, cast

from ...core.language import tr, tr_n
from ...core.messages import Act
from ...core.tools import file_parts
from ...core.tools.registry import TOOLS
from ...kernel.bait import bait
from .fields import Field, people, recipients

QUESTIONS: dict[str, Callable[[int], str]] = {
    "mail.send": lambda n: tr_n("Send this mail?", "Send these {n} mails?", n),
    "mail.reply": lambda n: tr_n("Send this reply?", "Send these {n} replies?", n),
    "mail.forward": lambda n: tr_n("Forward this mail?", "Forward these {n} mails?", n),
    "mail.draft": lambda n: tr_n("Save this draft?", "Save these {n} drafts?", n),
    "mail.archive": lambda n: tr_n("Archive this mail?", "Archive these {n} mails?", n),
    "mail.trash": lambda n: tr_n("Move this mail to Trash?", "Move these {n} mails to Trash?", n),
    "mail.send_draft": lambda n: tr_n("Send this draft?", "Send these {n} drafts?", n),
    "mail.move": lambda n: tr_n("Move this mail?", "Move these {n} mails?", n),
    "mail.mark": lambda n: tr_n("Mark this mail?", "Mark these {n} mails?", n),
    "mail.unmark": lambda _: tr("Take these marks back?"),
    "mail.restore": lambda n: tr_n("Move this mail back?", "Move these {n} mails back?", n),
}


def _mail(mail: dict[str, Any]) -> str:
    return " · ".join(filter(None, [mail["sender"], mail["subject"], mail.get("date", "")[:16]]))


def _reply(act: Act, notes: list[str]) -> Iterator[Field]:
    mail = cast(Any, act.call.validated(TOOLS[act.call.tool])).m
    to = [address.lower() for address in mail.addressees()]
    yield people(tr("To"), to, act)
    yield people(tr("Cc"), [address for address in recipients(act) if address not in to], act)
    yield Field(
        tr("Subject"), [mail.subject if mail.subject.lower().startswith("re:") else f"Re: {mail.subject}"]
    )
    if not mail.quotable_to(recipients(act)) and bait(mail.quote):
        notes.append(tr("It quotes the earlier mail, less its links and numbers."))
    elif mail.quote:
        notes.append(tr("It quotes the earlier mail."))


def _draft(act: Act, given: Any) -> Iterator[Field]:
    [mail] = given if isinstance(given, list) else [given]
    addressed, mail = recipients(act), {"to": recipients(act), "cc": [], "attachments": [], "body": ""} | mail
    yield Field(tr("From"), [mail["sender"]])
    yield people(tr("To"), [one for one in addressed if one in mail["to"]], act)
    yield people(tr("Cc"), [one for one in addressed if one in mail["cc"] and one not in mail["to"]], act)
    yield people(tr("Bcc"), [one for one in addressed if one not in (*mail["to"], *mail["cc"])], act)
    yield Field(tr("Subject"), [mail["subject"]])
    yield Field(tr("Files"), [file["text"] for file in mail["attachments"]])
    yield Field("", [mail["body"]], "text")


def fields(act: Act, args: dict[str, Any], notes: list[str]) -> Iterator[Field]:
    chosen = args.pop("account", "")
    if act.call.tool != "mail.send_draft":  # that shows its own
        yield Field(tr("From"), [act.author.address or chosen])
    for name, label in (("to", tr("To")), ("cc", tr("Cc")), ("bcc", tr("Bcc"))):
        yield people(label, args.pop(name, []), act)
    if act.call.tool in ("mail.send", "mail.reply", "mail.forward", "mail.draft"):
        text = "note" if act.call.tool == "mail.forward" else "body"
        args[text] = act.author.signed(args.get(text, ""))
    count = len(file_parts.mails([file["id"] for file in args.get("attachments") or ()]))
    if count > 1 and act.call.tool != "mail.draft":
        notes.append(tr("It goes as {n} mails, each with this text and one part of the files.", n=count))
    match act.call.tool:
        case "mail.reply":
            del args["m"], args["all"]
            yield from _reply(act, notes)
        case "mail.forward":
            [mail] = args["m"] if isinstance(args["m"], list) else [args["m"]]
            del args["m"]
            yield Field(tr("Mail"), [_mail(mail)])
            yield Field(tr("It was sent to"), [*mail.get("to", ()), *mail.get("cc", ())])
            yield Field(tr("Files"), [file["text"] for file in mail.get("attachments", ())])
            yield Field(tr("Your note"), [args.pop("note", "")], "text")
            yield Field(tr("It says"), [mail.get("body", "")], "excerpt")
            notes.append(tr("It goes whole, with headers, pictures and any other version of its text."))
        case "mail.draft":
            args.pop("reply_to", None)
            draft: Any = act.call.validated(TOOLS[act.call.tool])
            yield Field(tr("Mail"), [f"{mail.reply_to} · {mail.subject}" for mail in draft.reply_to])
        case "mail.send_draft":
            yield from _draft(act, args.pop("m"))
            notes.append(tr("It goes whole, with headers, pictures and any other version of its text."))
        case "mail.archive" | "mail.trash" | "mail.move" | "mail.mark":
            yield Field(tr("Folder"), [args.pop("folder", "")])
            for name, label in (("read", tr("Read")), ("flagged", tr("Flagged"))):
                if (on := args.pop(name, None)) is not None:
                    yield Field(label, [tr("yes") if on else tr("no")])
            yield Field("", list(map(_mail, mails := args.pop("m"))), "list")
            if args.pop("shared", False) or any(mail.get("shared") for mail in mails):
                notes.append(tr("Others may be able to read that folder."))
        case "mail.unmark":
            yield Field(tr("Mails"), [str(len(args.pop("marked")))])
        case "mail.restore":
            yield Field(tr("Folder"), list(dict.fromkeys(mail["back_to"] for mail in args.pop("moved"))))
