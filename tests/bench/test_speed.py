"""The benchmark still runs. Its figures mean nothing at this size, beside other tests."""

import sqlite3
from contextlib import closing

from bench.speed import history
from bench.speed.measurements import Bench


def test_it_times_replies_fills_the_stores_and_sees_every_process():
    with Bench(scale=0, venv=None) as bench:
        figures = list(bench.reply())
        bench.rig.ask("expense.add(5, 'Shop')\nsay('ok')", "ok")
        history.fill(bench.rig.home, 54)
        bench.rig.ask("say(len(expense.list()))", "55")
        cpu, memory = bench.rig.usage()
        with closing(sqlite3.connect(bench.rig.home / "state" / "watchdog" / "state.db")) as ledger:
            assert ledger.execute("SELECT count(DISTINCT run) FROM calls").fetchone()[0] > 54
    assert [figure.most for figure in figures if figure.value > 1] == [100, None, 100, None]
    assert {"launcher", "redis", "orchestrator", "monitor"} < set(+cpu) == set(+memory)
