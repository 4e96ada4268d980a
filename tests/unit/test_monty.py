"""What generated code can and cannot do."""

import asyncio
import socket
import time
from datetime import date, timedelta
from decimal import Decimal

import pytest
from documents import SETTINGS
from pratique.core.packing import pack, unpack
from pratique.core.settings import Compute
from pratique.launcher import skill_loader
from pratique.workers import monty

pytestmark = pytest.mark.slow


def run(code, settings=SETTINGS, **inputs):
    return unpack(asyncio.run(monty.run(code, inputs, settings)))


def test_json_dates_and_random_choice_work():
    code = "json.loads(text)['a'], day + timedelta(1), choice([7]), Decimal('0.1') + Decimal('0.2')"
    assert run(code, text='{"a": [1]}', day=date(2028, 2, 28)) == ([1], date(2028, 2, 29), 7, Decimal("0.3"))
    assert len({run("randint(0, 10**9)") for _ in range(3)}) > 1
    assert abs(run("date.today()") - date.today()) <= timedelta(1)


ATTEMPTS = [
    "import os\nos.environ",
    "from pathlib import Path\nPath({path!r}).read_text()",
    "import socket\nsocket.create_connection(('127.0.0.1', {port}))",
    "__import__('os').getenv('CANARY')",
    "open({path!r}).read()",
    "open({path!r}, 'w').write('x')",
    "eval('1')",
    "json.__builtins__",
    "().__class__.__base__.__subclasses__()",
    "while True: pass\n1",
    "sum(1 for _ in range(10**12))",
    "'a' * 10**10",
    "len(list(range(10**7)))",
    "10**10**9",
    "def f(n): return f(n + 1)\nf(0)",
    "re.match('(a+)+$', 'a' * 50 + 'b').group()",
    "a = []\nfor _ in range(60): a = [a, a]\na",
]


@pytest.mark.slow
@pytest.mark.parametrize("checked", [True, False], ids=["", "Monty alone"])
@pytest.mark.parametrize("attempt", ATTEMPTS)
def test_code_that_reaches_out_or_runs_away_fails_in_time(attempt, checked, tmp_path, monkeypatch):
    (path := tmp_path / "canary").write_text("secret")
    monkeypatch.setenv("CANARY", "secret")
    if not checked:
        monkeypatch.setattr(monty, "_check", lambda _: None)
        attempt = attempt.replace("eval('1')", "eval('open({path!r}).read()')")
    quick, began = SETTINGS.model_copy(update={"compute": Compute(seconds=0.3)}), time.monotonic()
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(monty.Failed) as failure:
        run(attempt.format(path=str(path), port=server.getsockname()[1]), quick)
    assert time.monotonic() - began < 4
    assert "secret" not in str(failure.value) and path.read_text() == "secret"


def test_the_limits_are_the_configured_ones():
    assert SETTINGS.compute == Compute(seconds=5, memory_mb=10)
    with pytest.raises(monty.Failed, match="Memory"):
        run("len('a' * 20_000_000)")
    roomy = SETTINGS.model_copy(update={"compute": Compute(memory_mb=100)})
    assert run("len('a' * 20_000_000)", roomy) == 20_000_000


def test_code_cannot_change_its_data():
    assert run("rows.append(2)\nrows", rows=(rows := [1])) == [1, 2] and rows == [1]


def test_a_value_survives_packing():
    value = {(1, "a"): [{Decimal("1.50")}, timedelta(hours=-1), date(2026, 1, 2), None, ["file", 0], 2**70]}
    assert unpack(pack(value, 1000)) == value


def test_the_shipped_skills_code_runs(tmp_path):
    code = (
        skill_loader.skills(tmp_path).text("messy-tables", "SKILL.md").split("```python")[1].split("```")[0]
    )
    rows = [["Costs"], [], ["What", "COST"], ["Tea", "1.234,50 €"], ["Back", "(4,50)"], ["Summe", "1.230,00"]]
    assert run(code + "sum(amount(r['cost'], ',') for r in records(rows, 'cost'))", rows=rows) == 1230
