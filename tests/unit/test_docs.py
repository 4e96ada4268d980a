import re
import runpy
import textwrap
import tomllib

from pratique.core.settings import Settings
from pratique.core.tools import TOOLS
from pratique.orchestrator.plan.program import Vocabulary, prepare
from pratique.orchestrator.planner import instructions
from world import ROOT


def example(page, language):
    return textwrap.dedent(
        re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[1]
    )


def test_generated_pages_are_current():
    for path, text in runpy.run_path(ROOT / "docs" / "generate.py")["pages"]():
        assert path.read_text() == text, "run: uv run python docs/generate.py"


def test_the_examples_are_valid():
    assert "todo.add" in prepare(example("plans.md", "python"), Vocabulary(frozenset(TOOLS))).tools
    assert Settings.model_validate(tomllib.loads(example("setup.md", "toml"))).mail.authserv_id


def test_nothing_that_the_planner_reads_mentions_the_control_bot():
    assert not re.search(r"control bot|second bot|card|approv", instructions(frozenset(TOOLS)), re.I)


def test_every_link_between_pages_leads_to_a_file_and_a_heading():
    links = [
        (page.parent / target if target else page, anchor)
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
        for target, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text())
    ]
    assert len(links) > 50
    for path, anchor in links:
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], path
