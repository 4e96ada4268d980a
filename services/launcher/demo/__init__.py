"""`pratique demo`: the real services, with local stand-ins for Telegram, Anthropic and a mail server."""
