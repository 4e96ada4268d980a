"""The commands, and what /help says."""

from ..core.settings import Settings

COMMANDS = {
    "todos": "List my todos",
    "reminders": "List my reminders and routines",
    "memory": "List what you remember",
    "new": "Start a new conversation",
    "stop": "Cancel what is running",
    "why": "Explain the last run",
    "help": "Show what you can do",
}
# Each with the section of config.toml that it needs, if any.
ABILITIES = [
    ("mail", "Mail: Summarise my unread mail and add the action items to my todos"),
    ("calendar", "Calendar: When am I free on Thursday?"),
    ("github", "GitHub: Triage the new issues"),
    ("web", "Web: Summarise this page, with its address"),
    ("drive", "Google Drive: Find my lease, and tell me the notice period"),
    ("sms", "Text messages: Text Ann that I am running late"),
    ("mcp", "MCP: ask for anything that your servers' tools can do"),
    ("", "Files: send a PDF, a photo or a spreadsheet, or forward a message, and ask about it"),
    ("", "Invoices and statements: send one, with: Add this to my expenses"),
    ("", "Expenses and budgets: I spent 12.50 on lunch. How is my food budget?"),
    ("", "Reminders: Remind me in 2 hours to call Ann"),
    ("", "Routines: Send me a morning briefing at 7 on weekdays"),
    ("", "Memory and contacts: Remember that my accountant is Ann, at ann@example.com"),
    ("voice", "Voice: say any of this in a voice note"),
    ("speech", "Voice replies: Read my todos aloud"),
]


def help_text(settings: Settings) -> str:
    abilities = [f"• {line}" for needs, line in ABILITIES if not needs or getattr(settings, needs, None)]
    commands = [f"/{name} {text}" for name, text in COMMANDS.items()]
    return "\n".join(["Write to me in your own words and language. For example:", *abilities, "", *commands])
