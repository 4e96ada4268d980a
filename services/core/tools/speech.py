"""Voice replies, through ElevenLabs."""

from ..sections import Section


class Speech(Section):
    pass
