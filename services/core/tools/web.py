"""The public web."""

from ..sections import Section


class Web(Section):
    pass
