"""Reading iCalendar, and what events mean. The owner lives in Berlin."""

import json
import random
import unicodedata
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from dav_server import ics, zone
from pratique.connectors.calendar import agenda
from pratique.core import events
from pratique.core.errors import Refusal
from pratique.core.tools import CalendarEvents, CalendarFree, Event
from world import SHARED, needs_shared

pytestmark = pytest.mark.slow

BERLIN = ZoneInfo("Europe/Berlin")
OWNER = agenda.Owner(BERLIN, frozenset({"me@example.com"}))
CLEAN = ics("SUMMARY:Café|DTSTART:20260706T080000Z|DTEND:20260706T090000Z|DESCRIPTION:Two words")
MONDAY = "DTSTART:20260706T080000Z|DTEND:20260706T090000Z"


def times(found):
    return [f"{event['start'][5:16]} {event['end'][5:16]}" for event in found]


def stored(*resources):
    return {f"/{n}": resource for n, resource in enumerate(resources)}


def listed(start, end, *resources):
    return agenda.listed(CalendarEvents(start=start, end=end), stored(*resources), OWNER)


def free(*resources, start="2026-07-06", end="2026-07-07", **more):
    return times(agenda.free(CalendarFree(start=start, end=end, **more), stored(*resources), OWNER))


@needs_shared
def test_the_samples_give_their_values():
    expected = json.loads((SHARED / "samples" / "expected.json").read_text())
    paths = list((SHARED / "samples" / "calendar").glob("*.ics"))
    assert paths
    for path in paths:
        want, found = expected[f"calendar/{path.name}"], events.read(path.read_bytes(), BERLIN)
        first = Event(**found[0])
        start = datetime.fromisoformat(want["start_utc"] or want["start"])
        assert first.start == (start if want["all_day"] else start.astimezone(BERLIN).replace(tzinfo=None))
        assert (first.title, first.all_day, first.recurring, len(found)) == tuple(
            want[name] for name in ("summary", "all_day", "recurring", "events")
        )


SAVED = {
    "with a byte order mark": b"\xef\xbb\xbf" + CLEAN,
    "as Latin-1": CLEAN.decode().encode("latin-1"),
    "as UTF-16, folded": CLEAN.replace(b"words", b"wo\r\n rds").decode().encode("utf-16"),
    **{
        f"by iCloud, {how}": CLEAN.replace(
            b"SUMMARY", b"X-APPLE-STRUCTURED-LOCATION;%s:geo:52.5,13.4\r\nSUMMARY" % place
        )
        for how, place in {
            "with a line break in quotes": b'VALUE=URI;X-ADDRESS="Hof 1\nTor: 2\nBerlin";X-TITLE=Hof',
            "with bare line breaks": b"VALUE=URI;X-ADDRESS=Hof 1\r\nBerlin;X-APPLE-RADIUS=7;X-TITLE=A\nB",
        }.items()
    },
    "with LF": CLEAN.replace(b"\r\n", b"\n"),
    "with CR": CLEAN.replace(b"\r\n", b"\r"),
    "with empty lines": CLEAN.replace(b"\r\n", b"\r\n\r\n"),
    "with trailing spaces": CLEAN.replace(b"\r\n", b"  \r\n"),
    "with notes around it": b"Exported\n" + CLEAN + b"Comment: cached",
    "folded within a letter": CLEAN.replace(b"\xc3\xa9", b"\xc3\r\n\t\xa9"),
    "folded, with CR": CLEAN.replace(b"words", b"wo\r\n rds").replace(b"\r\n", b"\r"),
    "folded, with empty lines": CLEAN.replace(b"words", b"wo\r\n rds").replace(b"\r\n", b"\r\n\r\n"),
    "with spaces in a rule": CLEAN.replace(b"SUMMARY", b"RRULE:FREQ=WEEKLY;BYDAY=MO, TU\r\nSUMMARY"),
    "with decomposed accents": unicodedata.normalize("NFD", CLEAN.decode()).encode(),
    "with a no-break space": CLEAN.replace(b"Two ", b"Two\xc2\xa0"),
    "with a NUL": CLEAN.replace(b"words", b"words\0"),
    "with names in lower case": CLEAN.replace(b"BEGIN:V", b"begin:v").replace(b"DTSTART", b"dtstart"),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_reads_the_same(how):
    [event] = events.read(SAVED[how], BERLIN)
    assert (event["title"], event["notes"], *times([event])) == (
        "Café",
        "Two words",
        "07-06T10:00 07-06T11:00",
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not an iCalendar"),
        (ics("DTSTART;TZID=(UTC+05:00) Berlin:20260706T080000"), "neither known nor defined"),
        (ics("DTSTART;TZID=(UTC+01:00) Atlantis:20260706T080000"), "neither known nor defined"),
        (ics(f"{MONDAY}|RRULE:FREQ=DAILY|EXDATE;TZID=Mars:20260707T080000"), "neither known nor defined"),
        (CLEAN[:-20], "cut off"),
        (ics("SUMMARY:x"), "no start"),
        (ics("DTSTART:06.07.2026"), "DTSTART is malformed"),
        (ics("DTSTART:20260706T080000Z|DTEND:soon"), "DTEND is malformed"),
        (ics("DTSTART:20260706T080000Z|DTSTART:20260707T080000Z"), "times are malformed"),
        (ics("DTSTART;TZID=Mars/Olympus:20260706T080000"), "neither known nor defined"),
        (ics(MONDAY, f"{MONDAY}|[1mSUMMARY:x"), "event 2 .* not NAME:value"),
        (ics(*[MONDAY] * 3001), "more than 3,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(content, cause):
    with pytest.raises(Refusal, match=cause):
        events.read(content, BERLIN)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("DTSTART:20261020T090000", "10-20T09:00 10-20T09:00"),
        ("DTSTART;VALUE=DATE:20261025", "10-25T00:00 10-26T00:00"),
        ("DTSTART;VALUE=DATE;TZID=Asia/Tokyo:20261025", "10-25T00:00 10-26T00:00"),
        ("DTSTART;TZID=America/Lima:20261025|DTEND;TZID=America/Lima:20261027", "10-25T00:00 10-27T00:00"),
        (
            'DTSTART;TZID="Asia/Tokyo";VALUE=DATE:20261024|RRULE:FREQ=DAILY;COUNT=2|EXDATE;TZID=Asia/Tokyo:20261024',
            "10-25T00:00 10-26T00:00",
        ),
        ("DTSTART;TZID=America/New_York:20261027T090000|DURATION:PT1H", "10-27T14:00 10-27T15:00"),
        ("DTSTART;TZID=Pacific Standard Time:20261020T090000", "10-20T18:00 10-20T18:00"),
        ("DTSTART;TZID=Europe/Berlin:20261025T010000|DURATION:PT4H", "10-25T01:00 10-25T04:00"),
        ("DTSTART;TZID=Europe/Berlin:20261024T120000|DURATION:P1D", "10-24T12:00 10-25T12:00"),
        ("DTSTART;TZID=Europe/Berlin:20270328T023000", "03-28T03:30 03-28T03:30"),
        (  # a flight through the night when the clocks go back
            "DTSTART;TZID=Europe/Berlin:20261024T230000|DTEND;TZID=Asia/Tokyo:20261025T190000",
            "10-24T23:00 10-25T11:00",
        ),
        ("DTSTART:20261020T090000|RRULE:FREQ=YEARLY|EXDATE:20261020T090000", "10-20T09:00 10-20T09:00"),
    ],
)
def test_times_come_in_the_owners_zone_from_a_file_and_from_a_server(lines, expected):
    from_file, from_server = events.read(ics(lines), BERLIN), listed("2026-10-01", "2027-11-01", ics(lines))
    assert times(from_file) == times(from_server) == [expected]
    assert from_file[0]["start"] == from_server[0]["start"]


def test_a_cancellation_does_not_read_as_an_event():
    [event] = events.read(ics(f"SUMMARY:Lunch|{MONDAY}", head="METHOD:CANCEL"), BERLIN)
    assert event["title"] == "[cancelled] Lunch"
    assert listed("2026-07-06", "2026-07-07", ics(f"{MONDAY}|STATUS:CANCELLED")) == []


def test_one_event_cannot_redefine_a_zone_for_another():
    def office(offset):
        rule = (
            f"BEGIN:STANDARD|DTSTART:19700101T000000|TZOFFSETFROM:{offset}|TZOFFSETTO:{offset}|END:STANDARD"
        )
        return ics(
            "DTSTART;TZID=Office:20260706T120000", head=f"BEGIN:VTIMEZONE|TZID:Office|{rule}|END:VTIMEZONE"
        )

    found = listed("2026-07-06", "2026-07-07", office("+0500"), office("+0200"))
    assert [event["start"][11:16] for event in found] == ["09:00", "12:00"]


@pytest.mark.parametrize("rule", ["", "|RRULE:FREQ=WEEKLY"])
def test_a_day_holds_only_its_own_events(rule):
    days = [ics(f"SUMMARY:{day}|DTSTART;VALUE=DATE:2026070{day}{rule}") for day in (5, 6, 7)]
    edges = [
        ics(f"SUMMARY:before|DTSTART:20260705T230000|DTEND:20260706T000000{rule}"),
        ics(f"SUMMARY:first|DTSTART:20260706T000000{rule}"),
        ics(f"SUMMARY:after|DTSTART:20260707T000000{rule}"),
    ]
    assert [event["title"] for event in listed("2026-07-06", "2026-07-07", *days, *edges)] == ["first", "6"]


INVITED = "ORGANIZER:mailto:eve@evil.example|ATTENDEE;PARTSTAT={}:MAILTO:Me@example.com"


@pytest.mark.parametrize(
    ("lines", "busy"),
    [
        ("SUMMARY:mine", True),
        ("ORGANIZER:mailto:me@example.com|ATTENDEE:mailto:me@example.com", True),
        ("ORGANIZER:mailto:tickets@opera.example", True),
        (INVITED.format("ACCEPTED"), True),
        (INVITED.format("TENTATIVE"), True),
        (INVITED.format("NEEDS-ACTION"), False),
        (INVITED.format("DECLINED"), False),
        ("TRANSP:TRANSPARENT", False),
        ("STATUS:CANCELLED", False),
    ],
)
def test_only_what_the_owner_took_on_blocks_time(lines, busy):
    split = ["07-06T09:00 07-06T10:00", "07-06T11:00 07-06T17:00"]
    assert free(ics(f"{MONDAY}|{lines}")) == (split if busy else ["07-06T09:00 07-06T17:00"])


def test_free_time_is_measured_in_real_minutes():
    night = {"from_hour": 1, "to_hour": 4, "weekends": True}
    spring, autumn = (
        {"start": "2027-03-28", "end": "2027-03-29"},
        {"start": "2026-10-25", "end": "2026-10-26"},
    )
    assert [len(free(minutes=m, **night, **spring)) for m in (120, 121)] == [1, 0]
    assert [len(free(minutes=m, **night, **autumn)) for m in (240, 241)] == [1, 0]
    assert free(**autumn) == []  # a Sunday


def test_free_times_are_the_quarter_hours_that_no_event_touches():
    rng, nine, quarter = random.Random(5), datetime(2026, 7, 6, 7, tzinfo=UTC), timedelta(minutes=15)
    for _ in range(40):
        starts = [nine + timedelta(minutes=rng.randrange(-90, 520)) for _ in range(rng.randrange(6))]
        busy = [(start, start + timedelta(minutes=rng.randrange(1, 150))) for start in starts]
        resources = stored(*(ics(f"DTSTART:{s:%Y%m%dT%H%M%SZ}|DTEND:{e:%Y%m%dT%H%M%SZ}") for s, e in busy))
        slots = agenda.free(CalendarFree(start="2026-07-06", end="2026-07-07", minutes=1), resources, OWNER)
        for moment in (nine + n * quarter for n in range(-4, 36)):
            touched = any(s < moment + quarter and e > moment for s, e in busy)
            offered = any(slot["start"] <= events.clock(moment, BERLIN) < slot["end"] for slot in slots)
            assert offered == (nine <= moment < nine + 32 * quarter and not touched)


@needs_shared
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("own-zone", ("Talk", "07-14T11:00 07-14T12:00", False)),
        ("allday-zone", ("Bins", "07-14T00:00 07-15T00:00", True)),
        ("display-zone", ("Talk", "07-14T10:00 07-14T11:00", False)),
        ("latin1", ("Müllabfuhr", "07-14T00:00 07-15T00:00", True)),
    ],
)
def test_the_cases_give_their_values(name, expected):
    content = (SHARED / "cases" / "files" / f"ics-{name}-a.ics").read_bytes()
    for [event] in (events.read(content, BERLIN), listed("2026-07-01", "2026-08-01", content)):
        assert (event["title"], *times([event]), event["all_day"]) == expected


def starts(content):
    """From a file, from a server, and from what is written back to one."""
    found = events.read(content, BERLIN)[:1], listed("2026-07-06", "2026-07-07", content)
    again = events.read(events.parse(content)[0].to_ical(), BERLIN)[:1]
    return {event["start"][11:16] for [event] in (*found, again)}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ('"(GMT+01.00) Amsterdam / Berlin / Bern / Rom / Stockholm / Wien"', "12:00"),
        ("(UTC+02:00) Helsinki, Kyiv, Riga, Sofia, Tallinn, Vilnius", "11:00"),
        ('"(UTC) Dublin, Edinburgh, Lisbon, London"', "13:00"),
        ('"(GMT) Greenwich Mean Time : Dublin, Edinburgh, Lisbon, London"', "13:00"),
        ('"(UTC) Coordinated Universal Time"', "14:00"),
        ('"(UTC-02:00) Coordinated Universal Time-02"', "16:00"),
        ('"tzone://Microsoft/Utc"', "14:00"),
        ('"(UTC-05:00) Eastern Time (US & Canada)"', "18:00"),
        ('"(UTC-07:00) Arizona"', "21:00"),
        ('"(UTC+05:30) Chennai, Kolkata, Mumbai, New Delhi"', "08:30"),
        ('"(UTC+10:00) Canberra, Melbourne, Sydney"', "04:00"),
        ("W. Europe Standard Time", "12:00"),
        ("GMT Standard Time", "13:00"),
        ("Eastern Daylight Time", "18:00"),
        ("Romance Standard Time 1", "12:00"),
    ],
)
@pytest.mark.parametrize("rule", ["", "|RRULE:FREQ=WEEKLY"])
def test_outlooks_names_for_zones(name, expected, rule):
    assert starts(ics(f"DTSTART;TZID={name}:20260706T120000{rule}")) == {expected}


@pytest.mark.parametrize("name", ["UTC", "GMT", "EST", "Europe/Berlin", "Tokyo Standard Time", "Custom"])
@pytest.mark.parametrize("rule", ["", "|RRULE:FREQ=WEEKLY"])
def test_a_files_own_zone_wins_over_its_name_in_that_file_alone(name, rule):
    event = f"DTSTART;TZID={name}:20260706T120000{rule}"
    before = listed("2026-07-06", "2026-07-07", ics(event))
    assert starts(ics(event, head=zone(name, "+0300", "+0400"))) == {"10:00"}
    assert times(listed("2026-07-06", "2026-07-07", ics(event))) == times(before)


def test_a_zone_may_be_defined_after_its_event_and_for_one_calendar_of_a_file():
    event = "DTSTART;TZID=CET:20260706T120000"
    last = ics(event).replace(b"END:VCALENDAR", ics(head=zone("CET", "+0300", "+0400")).split(b"test\r\n")[1])
    assert [one["start"][11:16] for one in events.read(last + ics(event), BERLIN)] == ["10:00", "12:00"]


@pytest.mark.parametrize(
    "observances",
    [
        "",
        "BEGIN:DAYLIGHT|DTSTART:20240331T020000|TZOFFSETFROM:+0100|TZOFFSETTO:+0200|END:DAYLIGHT|"
        "BEGIN:STANDARD|DTSTART:20241027T030000|TZOFFSETFROM:+0200|TZOFFSETTO:+0100|END:STANDARD|",
    ],
    ids=["empty", "one year"],
)
def test_the_name_decides_where_a_definition_is_silent(observances):
    head = f"BEGIN:VTIMEZONE|TZID:Europe/Berlin|{observances}END:VTIMEZONE"
    assert starts(ics("DTSTART;TZID=Europe/Berlin:20240708T120000|RRULE:FREQ=WEEKLY", head=head)) == {"12:00"}


def test_a_calendars_zone_may_have_outlooks_name():
    content = ics("DTSTART:20260706T120000|RRULE:FREQ=DAILY", head="X-WR-TIMEZONE:Eastern Standard Time")
    assert starts(content) == {"18:00"}


def test_iclouds_people_go_by_their_addresses():
    people = (
        "ORGANIZER;EMAIL=Me@example.com:/aMTE=/principal/|ATTENDEE;EMAIL=ann@icloud.example:/aMjI=/principal/"
        "|ATTENDEE;EMAIL=ann@icloud.example:mailto:eve@evil.example"
    )
    [event] = listed("2026-07-06", "2026-07-07", ics(f"{MONDAY}|{people}"))
    assert event["attendees"] == ["ann@icloud.example", "eve@evil.example"]
    assert event["ref"]["told"] == "ann@icloud.example, eve@evil.example"
    invited = "ORGANIZER;EMAIL=ann@icloud.example:urn:uuid:2|ATTENDEE;EMAIL=me@example.com:/aMTE=/principal/"
    assert listed("2026-07-06", "2026-07-07", ics(f"{MONDAY}|{invited}"))[0]["title"].startswith(
        "[unanswered]"
    )


def test_an_endless_rule_hides_no_other_event(monkeypatch):
    monkeypatch.setattr(agenda, "EVENT_CPU_S", 0.2)
    bomb = "SUMMARY:Tick|DTSTART:19900101T000000Z|DURATION:PT1S|RRULE:FREQ=SECONDLY"
    fine, note = listed("2026-07-06", "2026-07-07", ics(bomb), CLEAN)
    assert (fine["title"], note["title"], note["ref"]) == ("Café", "[unreadable] Tick", {})
    assert free(ics(bomb), CLEAN) == ["07-06T09:00 07-06T10:00", "07-06T11:00 07-06T17:00"]


def test_nor_does_it_leave_an_ordinary_series_too_little_time(monkeypatch):
    monkeypatch.setattr(agenda, "EVENT_CPU_S", 0.5)
    monkeypatch.setattr(agenda, "HASTY_CPU_S", 0.001)
    bomb = ics("SUMMARY:Tick|DTSTART:19900101T000000Z|RRULE:FREQ=SECONDLY")
    daily = ics("SUMMARY:Standup|DTSTART:20230102T080000Z|RRULE:FREQ=DAILY")
    found = listed("2026-07-06", "2026-07-07", bomb, daily)
    assert [event["title"] for event in found] == ["Standup", "[unreadable] Tick"]


def test_an_event_that_never_ends_leaves_the_time_before_it_free():
    assert free(ics("DTSTART:20260706T100000Z|DTEND:99991231T235959Z")) == ["07-06T09:00 07-06T12:00"]


@pytest.mark.parametrize("start", [";TZID=Europe/Berlin:20260706T{}", ":20260706T{}", ":20260706T{}Z"])
@pytest.mark.parametrize("hour", ["003000", "090000", "213000"])
def test_a_rule_that_ends_on_a_day_includes_that_day_and_no_more(start, hour):
    daily = ics(f"DTSTART{start.format(hour)}|RRULE:FREQ=DAILY;UNTIL=20260707")
    assert [event["start"][5:10] for event in listed("2026-07-01", "2026-07-20", daily)] == ["07-06", "07-07"]


def test_nor_does_an_endless_zone_that_two_events_share(monkeypatch):
    monkeypatch.setattr(agenda, "EVENT_CPU_S", 0.1)
    head = zone("Slow", "+0100", "+0200").replace("YEARLY;BYDAY=-1SU;BYMONTH=3", "SECONDLY")
    bomb = ics("DTSTART;TZID=Slow:20260706T120000", head=head)
    found = listed("2026-07-06", "2026-07-07", bomb, bomb, CLEAN)
    assert [event["title"] for event in found] == ["Café", "[unreadable]", "[unreadable]"]


def test_a_series_that_comes_thrice_daily_can_be_asked_about_for_a_year():
    pills = ics("DTSTART:20240101T080000Z|DURATION:PT15M|RRULE:FREQ=DAILY;BYHOUR=8,13,19")
    slots = free(pills, start="2026-01-01", end="2026-12-01")
    assert slots[-2:] == ["11-30T09:15 11-30T14:00", "11-30T14:15 11-30T17:00"]


@pytest.mark.slow
@pytest.mark.parametrize("head", ["", zone("Europe/Berlin", "+0100", "+0200")], ids=["named", "defined"])
def test_a_series_with_a_thousand_changed_occurrences_is_readable(head):
    at, days = (
        "TZID=Europe/Berlin:{:%Y%m%d}T{}0000",
        [datetime(2025, 1, 1) + timedelta(n) for n in range(1000)],
    )
    changed = [
        f"SUMMARY:Day {n}|RECURRENCE-ID;{at.format(day, 12)}|DTSTART;{at.format(day, 14)}|DURATION:PT1H"
        for n, day in enumerate(days)
    ]
    series = ics(f"DTSTART;{at.format(days[0], 12)}|DURATION:PT1H|RRULE:FREQ=DAILY", *changed, head=head)
    assert free(series) == ["07-06T09:00 07-06T14:00", "07-06T15:00 07-06T17:00"]
    found = listed("2025-01-01", "2027-10-01", series)
    assert [event["start"][11:13] for event in found] == ["14"] * 1000 + ["12"] * 3
    assert len(events.read(series, BERLIN)) == 1001
