"""The files that the promise rests on, by job. The healer's warnings and docs/trusted-core.md come from here.

A path that ends in `/` stands for all in that folder which no longer path names.
"""

from dataclasses import dataclass

from ..core.language import tr_later


@dataclass(frozen=True)
class Part:
    name: str  # as a card says it, after "It touches: "
    why: str  # what a bug in it could do
    paths: tuple[str, ...]


def _services(*paths: str) -> tuple[str, ...]:
    return tuple(f"services/{path}" for path in paths)


# In the order in which to audit them.
CORE = (
    Part(
        tr_later("labels"),
        "A wrong join makes every later decision wrong.",
        _services("kernel/labels.py", "kernel/calls.py", "core/labels.py"),
    ),
    Part(
        tr_later("the interpreter"),
        "It runs code that a model wrote. A lost label lets a flow pass unseen, and an escape from the"
        " language gives a plan the whole orchestrator. The host loop sends each act to the gate.",
        _services("kernel/interpreter/", "kernel/host.py", "kernel/records.py", "orchestrator/plan/"),
    ),
    Part(
        tr_later("the gate"),
        "It decides which acts ask, finds bait, words each card, and accepts a tap only from the owner."
        " Outsiders' text must not pass for a card's own, or become a link.",
        _services(
            "kernel/gate.py",
            "kernel/bait.py",
            "kernel/invisible.py",
            "backchannel/",
            "core/inert.py",
            "locales/",
            "core/rendering.py",
            "core/storage/audit.py",
            "core/storage/vault.py",
        ),
    ),
    Part(
        tr_later("tool declarations"),
        "The gate knows a tool only by its declared kind, destination and audience. A send that is declared"
        " as a read is never judged.",
        _services(
            "kernel/tools.py",
            "core/tools/",
            "core/mcp_client.py",
            *(
                f"connectors/{name}/declaration.py"
                for name in ("calendar", "drive", "github", "mail", "mcp", "sms", "speech", "web")
            ),
            "connectors/calendar/config.py",
            "connectors/mail/config.py",
            "connectors/mail/refs.py",
            "connectors/mcp/schemas.py",
        ),
    ),
    Part(
        tr_later("the rest of the kernel"),
        "It writes the planner's manual and words the gate's reasons. For another agent, it also declares"
        " tools, labels their results, and keeps outsiders' text from that agent's model.",
        _services("kernel/", "agents.py"),
    ),
    Part(
        tr_later("the chat service"),
        "It decides who is an owner and which words are theirs, and remembers the label of each reply.",
        _services("chat/"),
    ),
    Part(
        tr_later("the orchestrator"),
        "It keeps outsiders' text from the planner, sends each act to the gate once, and stores each label"
        " with its value.",
        _services("orchestrator/"),
    ),
    Part(
        tr_later("the connectors"),
        "They hold the credentials, label what they read, and must do exactly the call that was allowed.",
        _services("connectors/"),
    ),
    Part(
        tr_later("the Telegram bots"),
        "Both bots learn here who sent a message or tapped a button, and send text so that nothing in it"
        " can be tapped.",
        _services("core/bots.py", "core/bot_json.py"),
    ),
    Part(
        tr_later("the workers"),
        "An output gets the label of its job's input, so no job may see another's data. They also confine"
        " parsers and generated code, give the gate a file's text, turn your voice into your words, and keep"
        " formulas out of exports.",
        _services("workers/"),
    ),
    Part(
        tr_later("the topology"),
        "It says which service has which secret and may send which message, and the transport enforces that."
        " The config names the owners and the policy.",
        _services(
            "core/topology.py",
            "core/messages.py",
            "core/machines.py",
            "core/settings.py",
            "core/config/",
            "core/runtime/",
        ),
    ),
    Part(
        tr_later("the watchdog"),
        "It is the only way out for a service with no network, so it must forward nothing but plain model"
        " calls. It also enforces the caps and the kill switch.",
        _services("watchdog/", "core/llm/", "core/periods.py", "core/storage/switches.py"),
    ),
    Part(
        tr_later("the sandbox"),
        "This decides what each service, MCP server and other machine can reach.",
        (*_services("launcher/sandbox/", "launcher/mcp/", "launcher/machines/"), "infra/"),
    ),
    Part(
        tr_later("the launcher"),
        "It runs outside the sandboxes, reads every secret, makes the Redis users, pairs owners, and restores"
        " backups.",
        _services("launcher/", "__main__.py"),
    ),
    Part(
        tr_later("the healer itself"),
        "It runs a model's commands, and must show you the very patch that it will commit, with these"
        " warnings.",
        _services(
            "healer/",
            "launcher/healing/",
            "backchannel/heals.py",
            "backchannel/patches.py",
            "backchannel/trusted_core.py",
            "core/config/healer.py",
            "core/daemon.py",
            "core/runtime/faults.py",
        ),
    ),
    Part(
        tr_later("which code is imported"),
        "These run first, hook into Python's imports or load plug-ins, so they could replace any other"
        " module.",
        _services("__init__.py", "moved.py", "core/plugins/"),
    ),
    Part(
        tr_later("the services' shared code"),
        "It runs inside the services above, and holds their databases and their error texts.",
        _services("core/"),
    ),
)

# Files only, never a folder: a new module beside one of these counts as trusted until it is listed here.
OUTSIDE = (
    Part(
        "parsers",
        "They run in a confined child, or only work on what one returned. The promise already assumes that a"
        " hostile file controls its own reading.",
        _services(
            *(f"workers/documents/{n}.py" for n in ("html_text", "pdfs", "pictures", "tables", "xml_tree")),
            *(f"workers/documents/{n}.py" for n in ("feeds", "watched")),
            *(f"workers/documents/{n}.py" for n in ("archives", "contact_cards", "pdf_notes")),
            *(f"workers/documents/office/{n}.py" for n in ("marks", "microsoft", "numbering", "package")),
            *(f"workers/documents/office/{n}.py" for n in ("open_document", "word_styles", "workbooks")),
            *(f"workers/mails/{n}.py" for n in ("body", "headers", "history", "html_body", "links", "mime")),
            *(f"workers/mails/{n}.py" for n in ("reading", "reports", "wrappers")),
            *(f"workers/invoices/{n}.py" for n in ("einvoices", "sources")),
            *(f"workers/statements/{n}.py" for n in ("camt", "headings", "layouts", "notation", "reading")),
            *(f"workers/statements/{n}.py" for n in ("balances", "bookings", "ofx", "overlaps", "qif")),
            *(f"workers/statements/{n}.py" for n in ("swift", "swift_details", "tabular")),
            "workers/currencies.py",
            "workers/outputs/charts.py",
        ),
    ),
    Part(
        "the demo",
        "Only `pratique demo`, the tests and the benchmarks run it, in a temporary home folder.",
        _services(
            *(f"launcher/demo/{n}.py" for n in ("anthropic", "mail", "script", "show", "stage", "telegram")),
            "testing.py",
        ),
    ),
)

_PARTS = {path: part for part in (*CORE, *OUTSIDE) for path in part.paths}


def entry(path: str) -> str | None:
    """The path in the table that covers this one, if any does."""
    if path in _PARTS:
        return path
    # Some file systems ignore case, and a package would be imported in place of a module of the same name.
    folder = f"{path.lower().removesuffix('.py')}/"
    listed = [name for part in CORE for name in part.paths]
    covering = [name for name in listed if folder.startswith(f"{name.removesuffix('.py').rstrip('/')}/")]
    return max(covering, key=len, default=None)


def part_of(path: str) -> Part | None:
    """None if the table does not say. `path` is from the repository's root."""
    found = entry(path)
    return _PARTS[found] if found else None
