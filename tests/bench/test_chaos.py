"""The short form of `python -m bench.chaos`. The model is scripted."""

import json

import pytest

from bench import chaos


@pytest.mark.alone
def test_nothing_is_lost_or_done_twice_through_kills_faults_and_a_full_disk(capsys):
    status = chaos.main(["--requests", "40", "--kills", "7", "--silence", "1"])
    found = json.loads(capsys.readouterr().out)
    assert [found[key] for key in ("unanswered", "missing", "twice", "damaged")] == [[]] * 4
    assert set(found["resume_s"]) == {*chaos.VICTIMS, "disk"} and found["slowest_resume_s"] <= 15
    assert found["faults"] and found["effects"] > 20 and found["killed_on_a_full_disk"] and status == 0
