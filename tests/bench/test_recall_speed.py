"""The short form of bench/recall.py."""

from bench import recall


def test_ten_times_the_entries_take_at_most_twice_the_time(capsys):
    missed = recall.measure(10_000, turns=10)
    printed = capsys.readouterr().out
    assert missed == [], printed
    assert printed.count(" ms |") == 2 * len(recall.SEARCHES) and "I forgot 1 message." in printed
