"""Reading SKILL.md folders."""

import pytest
from pratique.core.settings import Refusal
from pratique.launcher import library

SKILL = (
    "---\nname: quotes\ndescription: >\n  How we price\n  a café.\nlicense: MIT\n---\n"
    "\n# Quotes\n---\nAdd 10%.\n"
)


def installed(home, content, name="SKILL.md"):
    (folder := home / "skills" / "quotes").mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return library.skills(home)


@pytest.mark.parametrize(
    ("content", "name"),
    [(SKILL, "SKILL.md"), ("\ufeff\n" + SKILL.replace("\n", "\r\n"), "SKILL.md"), (SKILL, "skill.md")],
)
def test_a_skill_reads_the_same_however_it_was_saved(tmp_path, content, name):
    skills = installed(tmp_path, content, name)
    assert skills.text("quotes", "SKILL.md") == "# Quotes\n---\nAdd 10%."
    for agent in ("planner", "code"):
        assert skills.listing(agent).endswith("\n- quotes: How we price a café.")


def test_an_operators_skill_replaces_a_shipped_one(tmp_path):
    skills = installed(tmp_path, SKILL.replace("quotes", "morning-briefing"))
    assert skills.listing("planner") == "- morning-briefing: How we price a café."


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("# Quotes", "between two --- lines"),
        (SKILL.replace("quotes", "My Quotes"), "name: "),
        (SKILL.replace("description", "about"), "description: "),
        (SKILL.replace("MIT", "a: b"), "line 6"),
        (SKILL.replace("license: MIT", "metadata: {agent: cook}"), "'planner' or 'code'"),
        (SKILL.encode("utf-16"), "not UTF-8"),
        (SKILL + "x" * 40_000, "more than 40,000 characters"),
    ],
    ids=range(7),
)
def test_a_faulty_skill_is_named_with_its_fault(tmp_path, content, cause):
    with pytest.raises(Refusal, match=f"skills/quotes cannot be read: .*{cause}"):
        installed(tmp_path, content)
