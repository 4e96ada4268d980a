"""The commands, and what /help says."""

from ..core.language import tr, tr_later
from ..core.settings import Settings

COMMANDS = {
    "todos": tr_later("List my todos"),
    "reminders": tr_later("List my reminders and routines"),
    "rules": tr_later("Pause or remove my rules and routines"),
    "memory": tr_later("List what you remember"),
    "new": tr_later("Start a new conversation"),
    "forget": tr_later("Delete what was said"),
    "stop": tr_later("Cancel what is running"),
    "why": tr_later("Explain the last run"),
    "help": tr_later("Show what you can do"),
}
# Each with the section of config.toml that it needs, if any.
ABILITIES = [
    ("mail", tr_later("Mail: Summarise my unread mail and add the action items to my todos")),
    ("calendar", tr_later("Calendar: When am I free on Thursday?")),
    ("github", tr_later("GitHub: Triage the new issues")),
    ("web", tr_later("Web: Summarise this page, with its address")),
    ("drive", tr_later("Google Drive: Find my lease, and tell me the notice period")),
    ("sms", tr_later("Text messages: Text Ann that I am running late")),
    ("mcp", tr_later("MCP: ask for anything that your servers' tools can do")),
    ("", tr_later("Files: send a PDF, a photo or a spreadsheet, or forward a message, and ask about it")),
    ("", tr_later("Invoices and statements: send one, with: Add this to my expenses")),
    ("", tr_later("Expenses and budgets: I spent 12.50 on lunch. How is my food budget?")),
    ("", tr_later("Reminders: Remind me in 2 hours to call Ann")),
    ("", tr_later("Routines: Send me a morning briefing at 7 on weekdays")),
    ("mail", tr_later("Rules: Tell me when Ann writes. No alerts between 22:00 and 7:00")),
    ("", tr_later("Memory and contacts: Remember that my accountant is Ann, at ann@example.com")),
    ("voice", tr_later("Voice: say any of this in a voice note")),
    ("speech", tr_later("Voice replies: Read my todos aloud")),
]


def help_text(settings: Settings) -> str:
    abilities = [f"• {tr(line)}" for needs, line in ABILITIES if not needs or getattr(settings, needs, None)]
    commands = [f"/{name} {tr(text)}" for name, text in COMMANDS.items()]
    return "\n".join(
        [tr("Write to me in your own words and language. For example:"), *abilities, "", *commands]
    )
