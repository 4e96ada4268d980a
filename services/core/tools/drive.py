"""Google Drive."""

from ..sections import Section


class Drive(Section):
    pass
