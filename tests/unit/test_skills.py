"""Reading SKILL.md folders."""

import pytest
from pratique.core.errors import Refusal
from pratique.launcher import skill_loader

SKILL = (
    "---\nname: quotes\ndescription: >\n  How we price\n  a café.\nlicense: MIT\n---\n"
    "\n# Quotes\n---\nAdd 10%.\n"
)


def installed(home, content, name="SKILL.md"):
    (folder := home / "skills" / "quotes").mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return skill_loader.skills(home)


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
    lines = skills.listing("planner").splitlines()
    assert [line for line in lines if "briefing" in line] == ["- morning-briefing: How we price a café."]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Prices a job. Use when: a customer asks.", "Prices a job. Use when: a customer asks."),
        (
            "Prices a job.\n  Use when: asked,\n\n  or not: ever.",
            "Prices a job. Use when: asked, or not: ever.",
        ),
        ("\n  Use when: asked.", "Use when: asked."),
        ("Use when:", "Use when:"),
        ('"Quotes" and offers: prices', '"Quotes" and offers: prices'),
        ("[Beta] Prices a job.", "[Beta] Prices a job."),
        ('"Use when: asked."\nargument-hint: [job] [hours]', "Use when: asked."),
        (">\n  Use when: asked.\n# A comment: this\ncompatibility: Needs: nothing", "Use when: asked."),
    ],
)
def test_a_description_that_is_not_valid_yaml_is_taken_as_written(tmp_path, written, meant):
    skills = installed(
        tmp_path, f"---\nname: quotes\ndescription: {written}\nmetadata:\n  agent: code\n---\nHi"
    )
    assert skills.listing("code").endswith(f"\n- quotes: {meant}") and "quotes" not in skills.listing(
        "planner"
    )


def test_a_long_file_is_loaded_whole(tmp_path):
    installed(tmp_path, SKILL)
    rules = "é" * skill_loader.MAX_FILE_CHARS
    assert len(rules) > 40_000 and installed(tmp_path, rules, "rules.md").text("quotes", "rules.md") == rules


@pytest.mark.parametrize(
    ("content", "cause"),
    [("x" * 200_001, "rules.md has more than 200,000 characters"), (b"\xff", "rules.md is not UTF-8")],
    ids=range(2),
)
def test_a_further_file_that_cannot_be_read_is_named_and_its_skill_is_loaded(tmp_path, content, cause):
    installed(tmp_path, SKILL)
    with pytest.raises(Refusal, match=f"skills/quotes is loaded without one file. {cause}"):
        installed(tmp_path, content, "rules.md")
    assert list(skill_loader.read(tmp_path)[0].root["quotes"].files) == ["SKILL.md"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("# Quotes", "between two --- lines"),
        (SKILL.replace("quotes", "My Quotes"), "name: "),
        (SKILL.replace("description", "about"), "description: "),
        (SKILL.replace("license: MIT", "metadata: {agent: cook}"), "'planner' or 'code'"),
        pytest.param(SKILL.replace("license: MIT", "metadata: " + "[" * 5000), "", marks=pytest.mark.slow),
        (SKILL.encode("utf-16"), "not UTF-8"),
        (SKILL + "x" * 200_000, "more than 200,000 characters"),
    ],
    ids=range(7),
)
def test_a_faulty_skill_is_named_with_its_fault_and_the_others_are_loaded(tmp_path, content, cause):
    with pytest.raises(Refusal, match=f"skills/quotes is left out. .*{cause}"):
        installed(tmp_path, content)
    assert set(skill_loader.read(tmp_path)[0].root) == {
        "inbox-triage",
        "invoices",
        "messy-tables",
        "morning-briefing",
        "nudge",
    }


def test_a_skill_that_is_a_link_to_nothing_is_named(tmp_path):
    (tmp_path / "skills").mkdir()
    (tmp_path / "skills" / "moved").symlink_to("elsewhere")
    [fault] = skill_loader.read(tmp_path)[1]
    assert "skills/moved is left out" in fault
