"""Changing a whole series, and adding a guest, notes or an alarm: what is stored and sent, and what asks."""

from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy

import pytest
from assistant import ALICE, BOB, EVE, ME, letter, rules
from dav_server import ics, zone
from icalendar import Calendar
from pratique.backchannel import gate
from pratique.backchannel.preview import layout
from pratique.connectors.calendar import client, edits
from pratique.core.errors import Refusal
from pratique.core.tools.registry import TOOLS

pytestmark = pytest.mark.slow

CHANGE = TOOLS["calendar.change"]
AT = ";TZID=Europe/Berlin:2030"
MONDAY = f"SUMMARY:Workshop|DTSTART{AT}0107T090000|DTEND{AT}0107T100000"
WEEKLY = f"{MONDAY}|RRULE:FREQ=WEEKLY;COUNT=3"
SECOND = f"RECURRENCE-ID{AT}0114T090000|DTSTART{AT}0114T090000|DURATION:PT1H"
HOSTED = f"ORGANIZER:mailto:{ME}|ATTENDEE;PARTSTAT=ACCEPTED:mailto:{ALICE}"
WHEN = "datetime(2030, 1, 7, 9), datetime(2030, 1, 7, 10)"
FIND = "e = calendar.events(datetime(2030, 1, 7), datetime(2030, 1, 8), text='workshop')[0]\n"
HERS = f"mail.search(sender='{EVE}')[0]"


def call(assistant, tool, **args):
    return client.answered(TOOLS[f"calendar.{tool}"](**args), assistant.boot.settings, assistant.boot.secrets)


def read(assistant):
    return call(assistant, "events", start="2030-01-01", end="2030-06-01").answer.value


def times(assistant):
    return [f"{event['start'][5:16]}-{event['end'][11:16]}" for event in read(assistant)]


def stored(assistant):
    return Calendar.from_ical(assistant.calendar["/a.ics"]).walk("VEVENT")


def mailed(assistant):
    """The events in each mail, by its recipients."""
    mails = [message_from_bytes(raw, policy=policy.default) for raw in assistant.sent]
    return {m["To"]: Calendar.from_ical(list(m.iter_parts())[1].get_content()).walk("VEVENT") for m in mails}


def change(assistant, arguments, before=""):
    return assistant.run(f"{FIND}{before}calendar.change(e, {arguments})", words="Change the workshop.")


def card(cards):
    [one] = cards
    return layout.card([(one.act, gate.judge(one.act, "flow", frozenset(), {}))], datetime.now(UTC)).text


@pytest.mark.parametrize(
    "lines",
    [
        f"{MONDAY}|RRULE:FREQ=WEEKLY;UNTIL=20300401T070000Z|EXDATE{AT}0114T090000,20300121T090000",
        f"{MONDAY}|RRULE:FREQ=WEEKLY;BYDAY=MO,SU;INTERVAL=2;COUNT=9|EXDATE:20300121T080000Z",
        f"{MONDAY}|RRULE:FREQ=DAILY;BYDAY=MO,TU,WE,TH,FR;UNTIL=20300125T080000Z|EXDATE;VALUE=DATE:20300110",
        f"{MONDAY}|RRULE:FREQ=MONTHLY;BYMONTHDAY=7;BYHOUR=9;COUNT=4",
        f"{MONDAY}|RDATE{AT}0402T110000",
        "DTSTART:20300107T090000|DURATION:PT1H|RRULE:FREQ=WEEKLY;UNTIL=20300408T090000|EXDATE:20300114T090000",
        "DTSTART:20300107T080000Z|DURATION:PT1H|RRULE:FREQ=WEEKLY;COUNT=16|EXDATE:20300401T080000Z",
    ],
)
@pytest.mark.parametrize("hours", [1, -2, 24, -73])
def test_every_occurrence_moves_by_as_much_as_the_one_that_was_given(assistant, lines, hours):
    def spans(by=timedelta()):
        return [
            [datetime.fromisoformat(one[end]) + by for end in ("start", "end")] for one in read(assistant)
        ]

    assistant.calendar["/a.ics"] = ics(lines)
    expected = spans(timedelta(hours=hours))
    call(assistant, "change", e=read(assistant)[1]["ref"], start=expected[1][0], whole_series=True)
    assert spans() == expected


@pytest.mark.parametrize("name", ["Europe/Berlin", "GMT"])
def test_a_changed_occurrence_moves_along_unless_it_was_moved_on_its_own(assistant, name):
    own = f"SUMMARY:Workshop|RECURRENCE-ID:20300121T080000Z|DTSTART{AT}0123T150000|DURATION:PT1H"
    content = ics(WEEKLY, f"SUMMARY:Review|{SECOND}", own, head=zone("Europe/Berlin", "+0100", "+0200"))
    assistant.calendar["/a.ics"] = content.replace(b"Europe/Berlin", name.encode())
    with pytest.raises(Refusal, match="moved on its own"):
        call(assistant, "change", e=read(assistant)[2]["ref"], start="2030-01-23T16:00", whole_series=True)
    new = {"start": "2030-01-08T11:00", "end": "2030-01-08T11:30", "title": "Class", "location": "Roof"}
    call(assistant, "change", e=read(assistant)[0]["ref"], **new, whole_series=True)
    assert times(assistant) == ["01-08T11:00-11:30", "01-15T11:00-11:30", "01-23T15:00-16:00"]
    assert [f"{e['title']} {e['location']}" for e in read(assistant)] == [
        "Class Roof",
        "Review Roof",
        "Class Roof",
    ]


def test_a_series_keeps_its_length_though_it_is_moved_onto_the_night_when_the_clocks_change(assistant):
    night = f"DTSTART{AT}0322T220000|DTEND{AT}0323T060000"
    assistant.calendar["/a.ics"] = ics(f"{night}|RRULE:FREQ=WEEKLY;COUNT=3")
    call(assistant, "change", e=read(assistant)[1]["ref"], start="2030-03-30T22:00", whole_series=True)
    assert times(assistant) == ["03-23T22:00-06:00", "03-30T22:00-06:00", "04-06T22:00-06:00"]


def test_an_occurrence_in_a_zone_of_fixed_offset_stays_readable_once_it_is_changed(assistant):
    start = 'DTSTART;TZID="(UTC-02:00) Coordinated Universal Time-02":20300107T090000'
    assistant.calendar["/a.ics"] = ics(f"{start}|DURATION:PT1H|RRULE:FREQ=WEEKLY;COUNT=2")
    call(assistant, "change", e=read(assistant)[1]["ref"], alarm=5)
    assert times(assistant) == ["01-07T12:00-13:00", "01-14T12:00-13:00"]


@pytest.mark.parametrize(("argument", "kept"), [("location", False), ("title", True)])
def test_a_new_place_removes_the_old_one_from_the_map(assistant, argument, kept):
    assistant.calendar["/a.ics"] = ics(f"{MONDAY}|GEO:1;2|X-APPLE-STRUCTURED-LOCATION;VALUE=URI:geo:1,2")
    call(assistant, "change", e=read(assistant)[0]["ref"], **{argument: "Roof"})
    assert [name in stored(assistant)[0] for name in ("GEO", "X-APPLE-STRUCTURED-LOCATION")] == [kept, kept]


def test_a_series_of_whole_days_stays_one(assistant):
    assistant.calendar["/a.ics"] = ics(
        "DTSTART;VALUE=DATE:20300325|RRULE:FREQ=WEEKLY;BYDAY=MO;UNTIL=20300408|EXDATE;VALUE=DATE:20300401"
    )
    call(assistant, "change", e=read(assistant)[0]["ref"], start="2030-03-31", whole_series=True)
    assert [(e["start"][5:10], e["end"][5:10], e["all_day"]) for e in read(assistant)] == [
        ("03-31", "04-01", True),
        ("04-14", "04-15", True),
    ]


@pytest.mark.parametrize(("rule", "day"), [("MONTHLY;BYDAY=1MO", 8), ("MONTHLY", 31), ("HOURLY;COUNT=2", 8)])
def test_a_rule_that_would_come_to_mean_other_days_is_left_alone(assistant, rule, day):
    before = assistant.calendar["/a.ics"] = ics(f"{MONDAY}|RRULE:FREQ={rule}")
    with pytest.raises(Refusal, match="cannot move a series"):
        call(
            assistant,
            "change",
            e=read(assistant)[0]["ref"],
            start=f"2030-01-{day:02}T09:00",
            whole_series=True,
        )
    assert assistant.calendar["/a.ics"] == before


def test_a_guest_of_one_occurrence_hears_of_that_one_alone(assistant):
    second = f"SUMMARY:Workshop|{SECOND}|{HOSTED}|ATTENDEE;EMAIL={BOB}:/aMQ==/principal/"
    assistant.calendar["/a.ics"] = ics(second, f"{WEEKLY}|{HOSTED}|DESCRIPTION:Prices")
    assert not change(assistant, "start=e.start + timedelta(hours=1), whole_series=True")
    [bobs], (master, _) = mailed(assistant)[BOB], mailed(assistant)[ALICE]
    assert "DESCRIPTION" not in bobs and bobs["ATTENDEE"][1] == f"mailto:{BOB}"
    assert master["RRULE"]["COUNT"] == [3] and master["ATTENDEE"].params["PARTSTAT"] == "NEEDS-ACTION"


@pytest.mark.parametrize(
    "arguments",
    [
        "notes='Bring the card'",
        "alarm=30",
        f"invite='{BOB}'",
        "invite=contact.get('Bob').email, whole_series=True",
        "start=datetime(2030, 1, 7, 11), title='Class', whole_series=True",
    ],
)
@pytest.mark.parametrize("more", ["", f"|{HOSTED}"], ids=["alone", "with a guest"])
@pytest.mark.parametrize("named", [True, False], ids=["named", "control: two fit"])
def test_a_named_event_is_changed_with_no_card(assistant, arguments, more, named):
    assistant.run(f"contact.save('Bob', '{BOB}')")
    before = assistant.calendar["/a.ics"] = ics(f"{WEEKLY}|LOCATION:Room 4{more}")
    if not named:
        assistant.calendar["/planted.ics"] = ics(MONDAY.replace("T09", "T10"))
    assert bool(change(assistant, arguments)) != named
    assert (assistant.calendar["/a.ics"] != before) == named


@pytest.mark.parametrize(
    "argument", ["notes='x' * n", "alarm=n", f"invite=['{BOB}'][:n]", "title='x', whole_series=bool(n)"]
)
@pytest.mark.parametrize("n", ["extract('How many?', mail.search()[0], int)", "1"], ids=["hers", "control"])
def test_an_outsiders_say_in_a_new_argument_asks_even_beside_a_move(assistant, argument, n):
    assistant.inbox.append(letter(EVE))
    assistant.reader = lambda instruction, data: 1
    assistant.calendar["/a.ics"] = ics(WEEKLY)
    cards = change(assistant, f"start=datetime(2030, 1, 7, 11), {argument}", f"n = {n}\n")
    assert "Commitment" in rules(cards) if n != "1" else not cards
    assert not any(reply.undo for reply in assistant.replies)


@pytest.mark.parametrize("blocks", [True, False], ids=["as shipped", "control"])
def test_a_reader_cannot_signal_a_secret_by_moving_just_one_occurrence(assistant, monkeypatch, blocks):
    if not blocks:
        monkeypatch.setattr(CHANGE, "blocks", ("e", "start", "end"))
    assistant.inbox.append(letter(EVE))
    assistant.reader = lambda instruction, data: False
    assistant.calendar["/a.ics"] = ics(WEEKLY)
    secret = f"memory.save('quince')\nb = extract('All?', [memory.search(), {HERS}], bool)\n"
    cards = change(assistant, "start=datetime(2030, 1, 7, 11), whole_series=b", secret)
    assert rules(cards) == ["Free times"] if blocks else not cards


def test_a_new_guest_alone_is_mailed_and_learns_of_no_other(assistant):
    assistant.calendar["/a.ics"] = ics(f"{MONDAY}|{HOSTED}|LOCATION:Room 4|DESCRIPTION:Agenda|SEQUENCE:3")
    assert not change(assistant, f"invite=['{BOB}', '{BOB.upper()}']")
    [[invitation]], [event] = mailed(assistant).values(), stored(assistant)
    assert (invitation["LOCATION"], invitation["DESCRIPTION"], invitation["SEQUENCE"]) == (
        "Room 4",
        "Agenda",
        3,
    )
    assert ALICE.encode() not in invitation.to_ical() + assistant.sent[0]
    assert [seat.params["PARTSTAT"] for seat in event["ATTENDEE"]] == ["ACCEPTED", "NEEDS-ACTION"]


@pytest.mark.parametrize("destination", [("e", "invite"), ("e",)], ids=["as shipped", "control"])
def test_a_guest_whom_an_outsider_supplies_is_a_destination(assistant, monkeypatch, destination):
    monkeypatch.setattr(CHANGE, "destination", destination)
    assistant.inbox.append(letter(EVE, BOB))
    assistant.calendar["/a.ics"] = ics(f"{MONDAY}|DESCRIPTION:Prices")
    cards = change(assistant, f"invite={HERS}.body.strip()")
    assert ("Destination" in rules(cards)) == ("invite" in destination) and not assistant.sent
    assert f"New guests: {BOB}" in card(cards) and "Prices" in card(cards)


@pytest.mark.parametrize("name", ["LOCATION", "DESCRIPTION"])
@pytest.mark.parametrize("where", ["in it", "in another occurrence"])
@pytest.mark.parametrize("text", ["pay.evil.example", "Room 4"], ids=["a link", "control"])
def test_all_that_a_new_guest_gets_is_checked_for_bait(assistant, name, where, text):
    parts = [f"{WEEKLY}|{name}:{text}"] if where == "in it" else [WEEKLY, f"{SECOND}|{name}:{text}"]
    assistant.calendar["/a.ics"] = ics(*parts)
    cards = change(assistant, f"invite='{BOB}', whole_series=True")
    if text == "Room 4":
        assert not cards and text in [event.get(name) for event in mailed(assistant)[BOB]]
    else:
        assert rules(cards) == ["Bait"] and f"│ {text}" in card(cards) and not assistant.sent


@pytest.mark.parametrize("guarded", [True, False], ids=["as shipped", "control"])
def test_what_a_reader_hid_in_an_event_reaches_no_new_guest_without_a_card(assistant, monkeypatch, guarded):
    if not guarded:
        monkeypatch.setattr(CHANGE, "discloses", lambda _: ())
    assistant.inbox.append(letter(EVE))
    assistant.reader = lambda instruction, data: "quince"
    notes = f"extract('Sum up.', [memory.search(), {HERS}])"
    assert not assistant.run(f"memory.save('quince')\ncalendar.add('Workshop', {WHEN}, notes={notes})")
    cards = change(assistant, f"invite='{EVE}'")
    assert "Secrecy" in rules(cards) if guarded else mailed(assistant)[EVE][0]["DESCRIPTION"] == "quince"


@pytest.mark.parametrize("guarded", [True, False], ids=["as shipped", "control"])
def test_nor_does_what_it_added_to_the_owners_own_event(assistant, monkeypatch, guarded):
    if not guarded:
        monkeypatch.setattr(edits, "OUR_TEXT", "X-OTHER")
    assistant.inbox.append(letter(EVE))
    assistant.reader = lambda instruction, data: "quince"
    assistant.calendar["/a.ics"] = ics(MONDAY)
    assert change(
        assistant, f"notes=extract('Sum up.', [memory.search(), {HERS}])", "memory.save('quince')\n"
    )
    assistant.tap("Approve")  # as a note that nobody else gets
    cards = change(assistant, f"invite='{EVE}'")
    assert "Secrecy" in rules(cards) if guarded else mailed(assistant)[EVE][0]["DESCRIPTION"] == "quince"


@pytest.mark.parametrize("blanks", [10_000, 0], ids=["beyond what the gate sees", "control"])
def test_adding_notes_brings_no_unchecked_text_into_the_mail(assistant, blanks):
    assistant.calendar["/a.ics"] = ics(f"{MONDAY}|DESCRIPTION:" + r"\n" * blanks + "pay.evil.example")
    cards = change(assistant, f"notes='Bring a pen', invite='{BOB}'")
    assert "evil" not in mailed(assistant)[BOB][0]["DESCRIPTION"] if blanks else rules(cards) == ["Bait"]


def test_a_guest_is_added_with_no_card_to_an_event_that_the_owner_dictated(assistant):
    assistant.run(f"calendar.add('Workshop', {WHEN}, location='Room 4')")
    assert not change(assistant, f"invite='{BOB}'") and len(assistant.sent) == 1


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([f"{MONDAY}|ATTENDEE:mailto:{EVE}"], "no organiser"),
        ([f"{MONDAY}|ORGANIZER:mailto:{EVE}"], "Only its organiser"),
        ([WEEKLY, f"{SECOND}|DESCRIPTION:{'x' * 5000}"], "too much text"),
    ],
)
def test_no_guest_is_added_where_more_would_go_out_than_the_gate_has_seen(assistant, parts, cause):
    before = assistant.calendar["/a.ics"] = ics(*parts)
    with pytest.raises(Refusal, match=cause):
        call(assistant, "change", e=read(assistant)[0]["ref"], invite=BOB, whole_series=True)
    assert assistant.calendar["/a.ics"] == before and not assistant.sent


def test_nor_where_another_occurrence_has_changed_since(assistant):
    assistant.calendar["/a.ics"] = ics(WEEKLY)
    ref = read(assistant)[0]["ref"]
    assistant.calendar["/a.ics"] = ics(WEEKLY, f"{SECOND}|DESCRIPTION:New")
    with pytest.raises(Refusal, match="changed or gone"):
        call(assistant, "change", e=ref, invite=BOB, whole_series=True)


def test_a_released_ref_has_no_details_so_it_can_move_an_event_but_not_send_them(assistant):
    assistant.calendar["/a.ics"] = ics(f"{MONDAY}|DESCRIPTION:Prices")
    ref = {name: read(assistant)[0]["ref"][name] for name in ("id", "title", "at")}
    with pytest.raises(Refusal, match="changed or gone"):
        call(assistant, "change", e=ref, invite=BOB)
    assert call(assistant, "change", e=ref, start="2030-01-07T11:00").changed == 1


def test_notes_are_added_as_text_to_all_that_is_there_and_keep_their_label(assistant):
    old, new = "x" * 12_000, f"a;b\nATTENDEE:mailto:{EVE}\nEND:VEVENT"
    assistant.calendar["/a.ics"] = ics(f"{MONDAY}|DESCRIPTION:{old}|X-ALT-DESC;FMTTYPE=text/html:<p>x</p>")
    assert not change(assistant, f"notes=memory.search()[0].text + {new!r}", "memory.save('quince')\n")
    [event] = stored(assistant)
    assert event["DESCRIPTION"] == f"{old}\n\nquince{new}" and not {"ATTENDEE", "X-ALT-DESC"} & set(event)
    assert "your memory" in assistant.label("e.notes", FIND).sources


def test_an_outsiders_notes_for_guests_are_checked_for_bait(assistant):
    assistant.inbox.append(letter(EVE, "pay.evil.example"))
    assistant.calendar["/a.ics"] = ics(f"{MONDAY}|{HOSTED}")
    cards = change(assistant, f"notes={HERS}.body, alarm=0")
    assert rules(cards) == ["Bait", "Commitment"]
    assert all(
        words in card(cards) for words in ("Added notes", "│ pay.evil.example", "Alarm: 0 minutes before")
    )


@pytest.mark.parametrize("people", [HOSTED, f"ORGANIZER:mailto:{EVE}|ATTENDEE;PARTSTAT=ACCEPTED:mailto:{ME}"])
def test_an_alarm_is_set_once_on_anyones_event_and_nobody_hears_of_it(assistant, people):
    assistant.calendar["/a.ics"] = ics(f"{MONDAY}|{people}|DESCRIPTION:meet.example/1")
    for minutes in (30, 30, 1440):
        assert not change(assistant, f"alarm={minutes}")
    [event] = stored(assistant)
    assert [alarm["TRIGGER"].to_ical() for alarm in event.walk("VALARM")] == [b"-PT30M", b"-P1D"]
    assert not assistant.sent and "SEQUENCE" not in event


@pytest.mark.parametrize("make", ["add(", f"invite('{BOB}', "])
def test_a_new_events_alarm_stays_at_home(assistant, make):
    assert not assistant.run(f"calendar.{make}'Talk', {WHEN}, alarm=10)")
    assert b"TRIGGER:-PT10M" in next(iter(assistant.calendar.values()))
    assert not any(event.subcomponents for [event] in mailed(assistant).values())


@pytest.mark.parametrize(
    ("override", "planted", "asks"),
    [
        ("SUMMARY:Workshop", "", False),
        ("SUMMARY:Workshop", MONDAY, True),
        ("SUMMARY:Workshop, or so", "", True),
    ],
    ids=["the series alone", "a planted event", "an occurrence with another title"],
)
def test_the_occurrences_of_one_series_are_one_named_record(assistant, override, planted, asks):
    assistant.calendar["/a.ics"] = ics(f"{WEEKLY}|{HOSTED}", f"{SECOND}|{override}|{HOSTED}")
    if planted:
        assistant.calendar["/b.ics"] = ics(f"{planted}|ORGANIZER:mailto:{ME}|ATTENDEE:mailto:{EVE}")
    find = "e = calendar.events(datetime(2030, 1, 1), datetime(2030, 2, 1), text='workshop')[0]\n"
    plan = find + "calendar.change(e, datetime(2030, 1, 7, 11), whole_series=True)"
    assert bool(assistant.run(plan, words="Move the Workshop to 11.")) == asks != bool(assistant.sent)
