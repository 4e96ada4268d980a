"""The healer's section of `config.toml`."""

from .sections import Section


class Healer(Section):
    pass
