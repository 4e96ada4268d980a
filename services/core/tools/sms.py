"""Text messages, through Twilio."""

from ..sections import Section


class Sms(Section):
    pass
