"""Issues, files and CI logs."""

from ..sections import Section


class GitHub(Section):
    pass
