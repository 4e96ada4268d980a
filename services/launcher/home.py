"""Reads `$PRATIQUE_HOME`: the config and the secrets."""

import os
import tomllib
from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from ..core.sections import Section
from ..core.settings import Places, Refusal, Settings, problems, publish
from ..core.topology import CONNECTORS
from ..core.vault import new_key

EXAMPLE = 'timezone = "Europe/Berlin"\n[telegram]\nowners = [42]  # your Telegram user id'


def locate() -> Path:
    return Path(os.environ.get("PRATIQUE_HOME") or "~/.pratique").expanduser().resolve()


def places() -> Places:
    if not (home := locate()).is_dir():
        raise Refusal(f"{home} does not exist. Set PRATIQUE_HOME, or put a config.toml there.")
    return Places(home, (home / "run").resolve())


def made_once(home: Path, name: str, make: Callable[[], str]) -> str:
    path = home / "secrets" / name
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        publish(path, make())
    return path.read_text().strip()


def vault_key(home: Path) -> str:
    return made_once(home, "vault_key", new_key)


def settings(home: Path) -> Settings:
    path = home / "config.toml"
    try:
        return Settings.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except FileNotFoundError:
        raise Refusal(f"{path} does not exist. The least that it needs:\n\n{EXAMPLE}") from None
    except ValidationError as error:
        raise Refusal(f"{path} has a mistake. {problems(error)}") from None
    except UnicodeDecodeError:
        raise Refusal(f"{path} is not UTF-8. Save it again as UTF-8.") from None
    except (tomllib.TOMLDecodeError, OSError, RecursionError) as error:
        raise Refusal(f"{path} cannot be read: {error}") from None


def secret(home: Path, name: str) -> str:
    """One line. Credentials are a JSON file, as their service gives it."""
    path = home / "secrets" / name
    variable = "ANTHROPIC_API_KEY" if name == "anthropic_key" else f"PRATIQUE_{name.upper()}"
    value = os.environ.get(variable) or (path.read_text("utf-8-sig") if path.exists() else "")
    value = " ".join(value.split()) if name.endswith("_credentials") else value
    value = value.strip("\r\n") if name.endswith("_password") else value.strip()
    if not value or not value.isprintable():
        raise Refusal(f"The {name} is missing, or not one line. Set {variable}, or put it in {path}.")
    return value


def secrets(home: Path, settings: Settings) -> dict[str, str]:
    names = ["chat_token", "control_token", "anthropic_key"]
    for connector, its in CONNECTORS.items():
        if isinstance(section := getattr(settings, connector), Section) and section.needs_secrets:
            names += its
    found = {name: secret(home, name) for name in names}
    if found["chat_token"] == found["control_token"]:
        raise Refusal(
            "The chat bot and the control bot have the same token. Make a second bot with @BotFather."
        )
    return found | {"vault_key": vault_key(home)}
