"""The tools of MCP servers."""

from ..sections import Section


class McpServer(Section):
    pass


def declare_mcp(servers: dict[str, McpServer]) -> None:
    """Add their accepted tools to `TOOLS`. Every service does so as it starts."""
