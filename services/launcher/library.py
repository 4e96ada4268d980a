"""Reads the skills that ship with Pratique, and those in `$PRATIQUE_HOME/skills`, which take precedence."""

import re
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, Field, ValidationError

from ..core.settings import Refusal, Skill, Skills, problems

MAX_FILE_CHARS = 40_000  # as much as `look` shows
MAX_FILES = 100  # in a skill
TEXTS = {".md", ".txt", ".py", ".json", ".csv", ".yaml", ".yml"}
FRONT = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)


class Front(BaseModel):
    name: Annotated[str, Field(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$", max_length=64)]
    description: Annotated[str, Field(min_length=1, max_length=1024)]
    metadata: dict[str, Any] | None = None


def _text(path: Path) -> str:
    with path.open(encoding="utf-8-sig") as file:
        if len(text := file.read(MAX_FILE_CHARS + 1)) > MAX_FILE_CHARS:
            raise ValueError(f"{path.name} has more than {MAX_FILE_CHARS:,} characters; split it")
    return text


def _read(folder: Path) -> tuple[str, Skill]:
    paths = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() in TEXTS and path.is_file()]
    names = {str(path.relative_to(folder)): path for path in paths}
    names = {name: path for name, path in names.items() if not re.search(r"(^|/)\.", name)}
    if len(names) > MAX_FILES:
        raise ValueError(f"it has more than {MAX_FILES} text files")
    files = {"SKILL.md" if name.lower() == "skill.md" else name: _text(path) for name, path in names.items()}
    if not (head := FRONT.match(files.get("SKILL.md", ""))):
        raise ValueError(
            "it needs a SKILL.md that starts with its name and description between two --- lines"
        )
    front = Front.model_validate(yaml.safe_load(head[0][: head.end(1)]))  # from the top, for line numbers
    agent = (front.metadata or {}).get("agent")
    return front.name, Skill.model_validate(
        {
            "description": " ".join(front.description.split()),
            "agents": [agent] if agent else ["planner", "code"],
            "files": files | {"SKILL.md": files["SKILL.md"][head.end() :].strip()},
        }
    )


def skills(home: Path) -> Skills:
    found = {}
    for folder in (*sorted(Path(__file__).with_name("skills").glob("*")), *sorted(home.glob("skills/*"))):
        if folder.is_dir() and not folder.name.startswith("."):
            try:
                name, found[name] = _read(folder)
            except (ValueError, OSError, yaml.YAMLError, RecursionError) as error:
                cause = (
                    problems(error) if isinstance(error, ValidationError) else " ".join(str(error).split())
                )
                cause = (
                    "a file is not UTF-8; save it again as UTF-8"
                    if isinstance(error, UnicodeError)
                    else cause
                )
                raise Refusal(f"The skill in {folder} cannot be read: {cause}") from None
    return Skills(found)
