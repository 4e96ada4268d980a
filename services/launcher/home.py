"""Reads `$PRATIQUE_HOME`: the config and the secrets."""

import os
import tomllib
from pathlib import Path

from pydantic import ValidationError

from ..core.settings import Refusal, Settings, problems
from ..core.topology import SECRET_VARIABLES

EXAMPLE = 'timezone = "Europe/Berlin"\n[telegram]\nowners = [42]  # your Telegram user id'


def locate() -> Path:
    return Path(os.environ.get("PRATIQUE_HOME") or "~/.pratique").expanduser().resolve()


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
    path = home / "secrets" / name
    value = os.environ.get(SECRET_VARIABLES[name]) or (path.read_text("utf-8-sig") if path.exists() else "")
    value = value.strip("\r\n") if name == "mail_password" else value.strip()
    if not value or not value.isprintable():
        raise Refusal(
            f"The {name} is missing, or not one line. Set {SECRET_VARIABLES[name]}, or put it in {path}."
        )
    return value


def secrets(home: Path, settings: Settings) -> dict[str, str]:
    found = {
        name: secret(home, name) for name in SECRET_VARIABLES if settings.mail or name != "mail_password"
    }
    if found["chat_token"] == found["control_token"]:
        raise Refusal(
            "The chat bot and the control bot have the same token. Make a second bot with @BotFather."
        )
    return found
