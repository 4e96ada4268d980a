"""Plain names for tool calls. Each fits after "Done:" as well as after "Not done:"."""

from collections.abc import Callable

from ..language import tr, tr_later, tr_n
from ..rules import MailTrigger, PageTrigger, Trigger

ADDRESSED: dict[str, Callable[[int, str], str]] = {
    "mail.send": lambda n, to: tr_n("a mail to {to}", "{n} mails to {to}", n, to=to),
    "mail.reply": lambda n, to: tr_n("a reply to {to}", "{n} replies to {to}", n, to=to),
    "mail.forward": lambda n, to: tr_n("forwarding a mail to {to}", "forwarding {n} mails to {to}", n, to=to),
    "calendar.invite": lambda n, to: tr_n("an invitation to {to}", "{n} invitations to {to}", n, to=to),
    "sms.send": lambda n, to: tr_n("a text message to {to}", "{n} text messages to {to}", n, to=to),
    "github.comment": lambda n, to: tr_n("a comment for {to}", "{n} comments for {to}", n, to=to),
}
COUNTED: dict[str, Callable[[int], str]] = {
    "mail.send": lambda n: tr_n("a mail", "{n} mails", n),
    "mail.reply": lambda n: tr_n("a reply", "{n} replies", n),
    "mail.forward": lambda n: tr_n("forwarding a mail", "forwarding {n} mails", n),
    "mail.draft": lambda n: tr_n("a draft", "{n} drafts", n),
    "mail.archive": lambda n: tr_n("archiving a mail", "archiving {n} mails", n),
    "mail.trash": lambda n: tr_n("moving a mail to Trash", "moving {n} mails to Trash", n),
    "mail.move": lambda n: tr_n("moving a mail", "moving {n} mails", n),
    "mail.mark": lambda n: tr_n("marking a mail", "marking {n} mails", n),
    "mail.send_draft": lambda n: tr_n("sending a draft", "sending {n} drafts", n),
    "calendar.add": lambda n: tr_n("a new event", "{n} new events", n),
    "calendar.invite": lambda n: tr_n("an invitation", "{n} invitations", n),
    "calendar.change": lambda n: tr_n("changing an event", "changing {n} events", n),
    "calendar.delete": lambda n: tr_n("deleting an event", "deleting {n} events", n),
    "calendar.answer": lambda n: tr_n("answering an invitation", "answering {n} invitations", n),
    "todo.add": lambda n: tr_n("a new todo", "{n} new todos", n),
    "todo.done": lambda n: tr_n("ticking off a todo", "ticking off {n} todos", n),
    "memory.save": lambda n: tr_n("remembering a fact", "remembering {n} facts", n),
    "memory.forget": lambda n: tr_n("forgetting a fact", "forgetting {n} facts", n),
    "contact.save": lambda n: tr_n("saving a contact", "saving {n} contacts", n),
    "contact.forget": lambda n: tr_n("deleting a contact", "deleting {n} contacts", n),
    "profile.set": lambda n: tr_n("a change to your profile", "{n} changes to your profile", n),
    "reminder.add": lambda n: tr_n("a new reminder", "{n} new reminders", n),
    "routine.create": lambda n: tr_n("a new routine", "{n} new routines", n),
    **dict.fromkeys(
        ("routine.on_mail", "routine.on_page", "routine.on_webhook"),
        lambda n: tr_n("a new rule", "{n} new rules", n),
    ),
    "reminder.cancel": lambda n: tr_n(
        "cancelling a reminder or routine", "cancelling {n} reminders or routines", n
    ),
    "expense.add": lambda n: tr_n("a new expense", "{n} new expenses", n),
    "expense.add_rows": lambda n: tr_n("booking a row of a statement", "booking {n} rows of a statement", n),
    "expense.change": lambda n: tr_n("changing an expense", "changing {n} expenses", n),
    "expense.delete": lambda n: tr_n("deleting an expense", "deleting {n} expenses", n),
    "expense.set_budget": lambda n: tr_n("setting a budget", "setting {n} budgets", n),
    "github.comment": lambda n: tr_n("a comment on GitHub", "{n} comments on GitHub", n),
    "github.label": lambda n: tr_n("labelling an issue", "labelling {n} issues", n),
    "web.fetch": lambda n: tr_n("opening a web page", "opening {n} web pages", n),
    "web.search": lambda n: tr_n("a web search", "{n} web searches", n),
    "sms.send": lambda n: tr_n("a text message", "{n} text messages", n),
    "speak": lambda n: tr_n("a voice message", "{n} voice messages", n),
    "confirm": lambda n: tr_n("confirming a value", "confirming {n} values", n),
    "vault.read": lambda n: tr_n("opening a vault file", "opening {n} vault files", n),
    "drive.open": lambda n: tr_n("opening a file in Drive", "opening {n} files in Drive", n),
}
UNCOUNTED = {
    tool: name
    for name, tools in {
        tr_later("taking back the last change to your todos"): "todo.undo",
        tr_later("changes to your expenses"): "budget.changes",
        tr_later("undoing a change"): "mail.restore mail.unmark calendar.move_back",
        tr_later("following the instructions in a text"): "follow",
        tr_later("work in several steps"): "delegate",
        tr_later("deciding on the next step"): "delegate_turn",
        tr_later("a message to you"): "say show",
        tr_later("your choice from the list"): "pick",
        tr_later("reading"): "extract look skill",
        tr_later("a calculation"): "compute",
        tr_later("a chart"): "chart",
        tr_later("a payment code"): "payment_code expense.check_account expense.approve_account",
        tr_later("packing your books"): "expense.pack",
        tr_later("a document"): "document",
        tr_later("searching your mail"): "mail.search mail.count mail.thread mail.folders",
        tr_later("reading the new mail"): "mail.arrived",
        tr_later("trying the rule on past mail"): "routine.try mail.recent",
        tr_later("reading your calendar"): "calendar.events calendar.free",
        tr_later("reading your todos"): "todo.list",
        tr_later("searching your memory"): "memory.search",
        tr_later("searching our earlier conversations"): "recall",
        tr_later("reading your contacts"): "contact.get contact.list",
        tr_later("reading your reminders"): "reminder.list",
        tr_later("reading a file"): "read_events read_invoice read_statement",
        tr_later("going through your expenses"): "expense.list expense.totals expense.export budget",
        tr_later("reading GitHub"): "github.issues github.issue github.comments github.file github.ci_log",
        tr_later("reading your Drive"): "drive.search drive.read",
    }.items()
    for tool in tools.split()
}


def has_a_name(tool: str) -> bool:
    return tool in COUNTED or tool in UNCOUNTED


def name(tool: str, n: int = 1, to: str = "") -> str:
    if to and tool in ADDRESSED:
        return ADDRESSED[tool](n, to)
    if tool in COUNTED:
        return COUNTED[tool](n)
    if tool in UNCOUNTED:
        return tr(UNCOUNTED[tool])
    # A plug-in's or an MCP server's. The owner has accepted these names, so they are no outsider's text.
    service, _, action = tool.replace("_", " ").rpartition(".")
    if not service:
        return tr_n("“{action}”", "“{action}” ({n} times)", n, action=action)
    if to:
        values = {"action": action, "service": service, "to": to}
        return tr_n(
            "“{action}” in {service} to {to}", "“{action}” in {service} to {to} ({n} times)", n, **values
        )
    return tr_n(
        "“{action}” in {service}", "“{action}” in {service} ({n} times)", n, action=action, service=service
    )


def starts(trigger: Trigger) -> str:
    match trigger:
        case MailTrigger(sender="", subject=""):
            return tr("on each new mail")
        case MailTrigger(sender=sender, subject=""):
            return tr("on mail from {sender}", sender=sender)
        case MailTrigger(sender="", subject=subject):
            return tr("on mail with “{subject}” in its subject", subject=subject)
        case MailTrigger(sender=sender, subject=subject):
            return tr("on mail from {sender} with “{subject}” in its subject", sender=sender, subject=subject)
        case PageTrigger(url=url, every_minutes=minutes):
            return tr_n(
                "on news at {url}, checked every minute",
                "on news at {url}, checked every {n} minutes",
                minutes,
                url=url,
            )
    return tr("on a call of its webhook")
