"""What `up` does for MCP servers."""

from pathlib import Path

from ..core.settings import Places, Settings


def prepared(settings: Settings, home: Path) -> Settings:
    """With the descriptions that the operator has accepted."""
    return settings


def secrets(settings: Settings, home: Path) -> dict[str, str]:
    """For the connectors, each named `mcp_token/SERVER`."""
    return {}


def commands(settings: Settings, places: Places, bwrap: Path | None) -> dict[str, list[str]]:
    """Further programs for the supervisor."""
    return {}


def files(settings: Settings, places: Places, service: str) -> list[Path]:
    """What a service may see besides its own files."""
    return []
