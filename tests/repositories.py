"""A git repository with Pratique's code and a planted bug, and the healer's edits that mend it."""

import shutil
import subprocess

from world import ROOT

BUGGY = "services/core/inert.py"
SOUND, PLANTED = '"surrogatepass")) // 2', '"surrogatepass")) // 4'
TEST = "tests/unit/test_units.py"
FAILING = "from pratique.core.inert import units\n\n\ndef test_units():\n    assert units('ab') == 2\n"
OLD_TEST = "tests/unit/test_stripped.py"
QUICK = {"pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload --assert=plain\n"}
PASSING = "from pratique.core.inert import stripped\n\n\ndef test_it():\n    assert stripped('a\\0') == 'a'\n"


def git(folder, *words, **options):
    command = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com", *words]
    return subprocess.check_output(command, text=True, **options)


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def commit(folder):
    git(folder, "add", "--all", "--force")
    git(folder, "commit", "--quiet", "--no-gpg-sign", "-m", "test")


def planted(folder):
    shutil.copytree(ROOT / "services", folder / "services", ignore=shutil.ignore_patterns("__pycache__"))
    text = (folder / BUGGY).read_text()
    assert text.count(SOUND) == 1
    write(folder, {BUGGY: text.replace(SOUND, PLANTED), OLD_TEST: PASSING} | QUICK)
    git(folder, "init", "--quiet")
    commit(folder)
    return folder


def branches(folder):
    return git(folder, "for-each-ref", "--format=%(refname:short)", "refs/heads/healer").split()


def untouchable(folder):
    """Every file but git's objects and branches."""
    files = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
    added = (".git/objects/", ".git/refs/heads/healer/", ".git/logs/refs/heads/healer/")
    return {name: path.read_bytes() for name, path in files.items() if not name.startswith(added)}
