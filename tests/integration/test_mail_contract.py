"""What every back end of mail must do. The owner lives in Auckland."""

import random
import re
from datetime import UTC, datetime

import mail_account
import mail_boxes
import pytest
from mail_account import ANN, BOB, conversation, mail, refs, subjects
from mail_backends import Google, Imap, Microsoft, parsed
from mail_boxes import unproven
from pratique.core.errors import Refusal
from pratique.core.labels import ANYONE, RELAYED, UNVERIFIED
from pratique.core.messages import Author, File
from pratique.launcher.demo.stage import ADDRESS, AUTHSERV_ID

other_servers, servers, box = mail_account.other_servers, mail_boxes.servers, mail_boxes.box
EVE = "eve@evil.example"
ASKED = Author(owner=1, name="Olga Öst", asked=True, steered=False)


def by_owner(subject, to=ANN, **headers):
    return unproven(mail(subject, ADDRESS, To=to, **headers))


def only_sent(box):
    [(to, raw)] = box.sent
    return to, parsed(raw)


def test_a_search_gives_whole_mails_newest_first_and_leaves_them_unread(box):
    noon = datetime(2026, 6, 1, 0, 0, tzinfo=UTC)
    box.put("INBOX", mail("Grüße", body="Schön.", Cc=BOB), arrived=noon.replace(minute=5))
    box.put("INBOX", mail("Older", BOB), flags=["read"], arrived=noon)
    result = box("search")
    assert [{key: found[key] for key in found.keys() - {"ref"}} for found in result.answer.value] == [
        {
            "sender": ANN,
            "to": [ADDRESS],
            "cc": [BOB],
            "date": "2026-06-01T12:05:00",
            "unread": True,
            "draft": False,
        },
        {
            "sender": BOB,
            "to": [ADDRESS],
            "cc": [],
            "date": "2026-06-01T12:00:00",
            "unread": False,
            "draft": False,
        },
    ]
    assert (
        subjects(result) == ["Grüße", "Older"] and "Schön." in parsed(result.files[0].content).get_content()
    )
    assert box.everything("read") == {"INBOX": ["Older"]}


def test_each_argument_narrows_a_search_and_a_count_alike(box):
    eva = "=?utf-8?q?Eva_M=C3=BCller?= <eva@stadtwerke.example>"
    box.put("INBOX", mail("Stromrechnung", From=eva), arrived=datetime(2026, 6, 1, 11, 59, tzinfo=UTC))
    box.put(
        "INBOX", mail('Ann\'s "offer"', Cc=BOB), flags=["read"], arrived=datetime(2026, 6, 1, 12, tzinfo=UTC)
    )
    box.put("INBOX", mail("Lunch", BOB, "Pizza at noon"), flags=["flagged"])
    bill, offer, lunch = "Stromrechnung", 'Ann\'s "offer"', "Lunch"
    cases = [
        ({"subject": "RECHNUNG"}, [bill]),
        ({"subject": "n's \"off"}, [offer]),
        ({"text": "pizza"}, [lunch]),
        ({"text": "pizza", "unread": False}, []),
        ({"text": "pizza", "since": "2026-06-02", "flagged": True}, [lunch]),
        ({"sender": ANN}, [offer]),
        ({"sender": "müller eva"}, [bill]),
        ({"to": BOB}, [offer]),
        ({"unread": True}, [lunch, bill]),
        ({"flagged": True}, [lunch]),
        ({"flagged": False}, [offer, bill]),
        ({"before": "2026-06-02"}, [bill]),
        ({"since": "2026-06-02", "before": "2026-06-03"}, [offer]),
    ]
    assert [(query, box.find(**query)) for query, _ in cases] == cases
    assert [box("count", **query).answer.value for query, _ in cases] == [len(found) for _, found in cases]


def test_a_part_of_a_word_in_a_body_is_found_unless_the_provider_searches_by_words(box):
    box.put("INBOX", mail("Bill", body="Guten Tag. " * 30 + "Ihre Stromrechnung"))
    assert box.find(text="stromrechnung") == ["Bill"]
    # Gmail matches whole words, and Exchange their beginnings, past a body's preview.
    assert box.find(text="rechnung") == (["Bill"] if type(box) is Imap else [])


def test_a_limit_takes_the_newest_and_says_of_how_many(box):
    box.put("INBOX", *(f"Note {number}" for number in range(8)))
    result = box("search", limit=5)
    assert subjects(result) == [f"Note {number}" for number in (7, 6, 5, 4, 3)]
    assert result.notes == ["I took the newest 5 of 8 matching mails."]
    counted = box("count", limit=1).answer
    assert (counted.value, counted.label.writers, counted.label.readers) == (8, {ANYONE}, set())


def test_a_folder_is_found_by_path_last_part_or_role_and_everywhere_leaves_out_the_bins(box):
    for folder in ("INBOX", "Archive", "Clients/Büro", "Trash", "Junk"):
        box.put(folder, f"in {folder}")
    box.put("Sent", by_owner("in Sent"))
    box.put("Drafts", by_owner("in Drafts"), flags=["draft"])
    result = box("search", everywhere=True)
    assert subjects(result) == ["in Drafts", "in Sent", "in Clients/Büro", "in Archive", "in INBOX"]
    assert [found["draft"] for found in result.answer.value] == [True, False, False, False, False]
    found = [box.find(folder=name) for name in ("Clients/Büro", "büro", "sent", "Trash")]
    assert found == [["in Clients/Büro"], ["in Clients/Büro"], ["in Sent"], ["in Trash"]]
    listed = box("folders").answer
    assert "Clients/Büro" in listed.value and listed.label.writers == {ANYONE}
    with pytest.raises(Refusal, match="no such folder"):
        box("search", folder="Nowhere")


def test_only_the_servers_own_verdict_makes_a_sender_the_writer(box):
    claims = [
        f"Authentication-Results: {AUTHSERV_ID}; dmarc=pass header.from=a.example",
        "Authentication-Results: spf=pass smtp.mailfrom=a.example; dmarc=pass header.from=a.example",
    ]
    forged = mail("Forged").replace(b"dmarc=pass", b"dmarc=none")
    forged = forged.replace(b"From:", "\r\n".join([*claims, "From:"]).encode(), 1)
    box.put("INBOX", by_owner("Own", ADDRESS), mail("List", List_Id="<l.a.example>"), forged)
    box.put("INBOX", mail("Failed", authentic=False), unproven(mail("Bare")), mail("Proven", Cc=BOB))
    answer = box("search").answer
    proven, *others, relayed, own = answer.items
    assert (proven.writers, proven.readers) == (
        {f"mail:{ANN}"},
        {f"mail:{each}" for each in (ANN, BOB, ADDRESS)},
    )
    writers = {writer for label in others for writer in label.writers}
    assert len(writers) == 3 and all(writer.startswith(f"{UNVERIFIED}{ANN}") for writer in writers)
    assert [writer.startswith(RELAYED) for writer in relayed.writers] == [True]
    assert (own.writers, own.readers, answer.label.writers) == ({ANYONE}, set(), {ANYONE})
    by_address = box("search", sender=ANN)
    assert "Proven" in subjects(by_address) and not {"Forged", "Failed", "Bare"} & set(subjects(by_address))


def test_known_senders_are_those_in_sent_and_those_the_owner_names(box):
    box.put("Sent", by_owner("Hi", ANN), by_owner("Away", EVE, Auto_Submitted="auto-replied"), flags=["read"])
    box.put("INBOX", mail("Ann"), mail("Bob", BOB), mail("Eve", EVE), unproven(mail("Forged")))
    result = box("search", known=True, limit=1)
    assert (subjects(result), result.answer.label.writers) == (["Ann"], {f"mail:{ANN}"})
    assert subjects(box.call("mail.search", {"known": True}, known=[BOB])) == ["Bob", "Ann"]
    assert box("count", known=True).answer.value == 1


def test_a_reply_that_a_plan_sent_makes_nobody_known(box):
    box.put("INBOX", mail("Eve", EVE))
    box("reply", m=box.refs()[0], body="No.")
    assert (box.everything()["Sent"], box.find(known=True)) == (["Re: Eve"], [])


def test_a_thread_has_its_mails_from_every_folder_but_no_draft_and_no_namesake(box):
    mails = conversation(ANN, ADDRESS, ANN, ADDRESS)
    first, second, third, draft = (re.sub(rb"Plan [2-4]", b"Re: Plan 1", raw) for raw in mails)
    box.put("Archive", first)
    box.put("Sent", second)
    box.put("INBOX", third, mail("Plan 1"))
    box.put("Drafts", draft, flags=["draft"])
    result = box("thread", m=box.refs(subject="Re: Plan")[0])
    assert subjects(result) == ["Plan 1", "Re: Plan 1", "Re: Plan 1"]
    assert [label.writers for label in result.answer.items] == [{f"mail:{ANN}"}, {ANYONE}, {f"mail:{ANN}"}]
    assert result.answer.label.writers == {ANYONE}


def test_a_new_subject_stays_in_its_thread_except_on_exchange(box):
    box.put("INBOX", *conversation(ANN, BOB))
    expected = ["Plan 2"] if isinstance(box, Microsoft) else ["Plan 1", "Plan 2"]
    assert subjects(box("thread", m=box.refs()[0])) == expected


def test_a_mail_goes_out_once_and_only_its_one_copy_shows_bcc(box):
    args = {"to": [ANN], "cc": [BOB], "bcc": [EVE], "subject": "Grüße", "body": "Schön.\n.\nBye"}
    assert box.call("mail.send", args, author=ASKED).notes == []
    to, sent = only_sent(box)
    assert (to, sent["To"], sent["Cc"], sent["Bcc"]) == ([ANN, BOB, EVE], ANN, BOB, None)
    assert (sent["From"], sent.get_content().split()) == (f"Olga Öst <{ADDRESS}>", ["Schön.", ".", "Bye"])
    assert box.everything() == box.everything("read") == {"Sent": ["Grüße"]}
    # The stand-in for Gmail files what its SMTP server was given.
    assert parsed(box.stored()[0].raw)["Bcc"] == (None if isinstance(box, Google) else EVE)


def test_bcc_is_left_out_when_the_sent_copy_is_forwarded(box):
    box.put("Sent", by_owner("Mine", Bcc=EVE), flags=["read"])
    box("forward", m=box.refs(folder="Sent")[0], to=[BOB])
    [inner] = [part.get_content() for part in only_sent(box)[1].iter_attachments()]
    assert inner["To"] == ANN and EVE not in inner.as_string()


@pytest.mark.parametrize("size", [1000, 5_000_000], ids=["small", "over Graph's 4 MB"])
def test_a_file_arrives_whole(box, size):
    file = File(
        name="Maß.bin", content_type="application/octet-stream", content=random.Random(0).randbytes(size)
    )
    args = {"to": [ANN], "subject": "File", "body": "Here.", "attachments": [{"id": "f", "name": file.name}]}
    box.call("mail.send", args, files=[file])
    _, sent = only_sent(box)
    assert [
        (part.get_filename(), part.get_content() == file.content) for part in sent.iter_attachments()
    ] == [(file.name, True)]
    assert (sent.get_body().get_content().strip(), box.everything()) == ("Here.", {"Sent": ["File"]})


@pytest.mark.parametrize("to_all", [False, True], ids=["to the sender", "to all"])
def test_a_reply_joins_the_thread_and_marks_the_mail(box, to_all):
    box.put("INBOX", mail("Offer", Cc=BOB, References="<0@a.example>", **{"Message-ID": "<1@a.example>"}))
    assert box("reply", m=box.refs()[0] | {"quote": "Ten euros."}, body="Yes.", all=to_all).notes == []
    to, sent = only_sent(box)
    assert (to, sent["Subject"]) == ([ANN, BOB] if to_all else [ANN], "Re: Offer")
    assert (sent["In-Reply-To"], sent["References"].split()) == (
        "<1@a.example>",
        ["<0@a.example>", "<1@a.example>"],
    )
    assert sent.get_content().startswith("Yes.") and "> Ten euros." in sent.get_content()
    assert box.everything("answered") == {"INBOX": ["Offer"]}


def test_a_large_reply_keeps_its_thread_and_makes_nobody_known(box):
    box.put("INBOX", mail("Offer", EVE, Cc=BOB, **{"Message-ID": "<1@a.example>"}))
    file = File(name="a.bin", content_type="application/octet-stream", content=bytes(3_500_000))
    args = {"m": box.refs()[0], "body": "Here.", "all": True, "attachments": [{"id": "f", "name": file.name}]}
    box.call("mail.reply", args, files=[file])
    to, sent = only_sent(box)
    assert (to, sent["In-Reply-To"], box.find(known=True)) == ([BOB, EVE], "<1@a.example>", [])


def test_a_forward_holds_the_whole_mail(box):
    box.put("INBOX", mail("Offer", body="Ten euros."))
    box("forward", m=box.refs()[0], to=[BOB], note="See this.")
    to, sent = only_sent(box)
    [inner] = [part.get_content() for part in sent.iter_attachments()]
    assert (to, sent.get_body().get_content().splitlines()[0]) == ([BOB], "See this.")
    assert (inner["From"], inner["Subject"], inner.get_content().strip()) == (ANN, "Offer", "Ten euros.")


def test_a_later_draft_and_then_the_mail_itself_replace_a_draft(box):
    for run, body in enumerate(["A long no.", "No."]):
        author = ASKED.model_copy(update={"run": str(run)})
        box.call("mail.draft", {"to": [ANN], "subject": "No", "body": body}, author=author)
    [draft] = [each for each in box.stored() if each.folder == "Drafts"]
    assert (parsed(draft.raw).get_content().strip(), "draft" in draft.flags, box.sent) == ("No.", True, [])
    assert box.everything() == {"Drafts": ["No"], "Trash": ["No"]}
    box.call("mail.send", {"to": [ANN], "subject": "No", "body": "No."}, author=ASKED)
    assert box.everything() == {"Sent": ["No"], "Trash": ["No", "No"]}


def test_the_owners_draft_is_sent_as_it_is_and_only_once(box):
    box.put("Drafts", by_owner("Mine", Bcc=BOB), flags=["draft", "read"])
    [ref] = box.refs(folder="Drafts")
    box("send_draft", m=ref)
    with pytest.raises(Refusal):
        box("send_draft", m=ref)
    to, sent = only_sent(box)
    assert (to, sent["Subject"], sent["Bcc"], sent.get_content().strip()) == (
        [ANN, BOB],
        "Mine",
        None,
        "Hello.",
    )
    assert box.everything()["Sent"] == ["Mine"] and "Drafts" not in box.everything()


def test_a_mail_that_only_lies_in_drafts_is_not_sent(box):
    box.put("Drafts", mail("Planted", ADDRESS, To=EVE))
    with pytest.raises(Refusal, match="not a valid call"):
        box("send_draft", m=box.refs(folder="Drafts")[0])
    assert box.sent == []


def test_a_draft_that_was_edited_after_the_card_is_not_sent(box):
    box.put("Drafts", by_owner("Mine"), flags=["draft"])
    [ref] = box.refs(folder="Drafts")
    box.edit_draft(by_owner("Mine", body="Something else."))
    with pytest.raises(Refusal):
        box("send_draft", m=ref)
    assert box.sent == []


@pytest.mark.parametrize(
    ("tool", "args", "target"),
    [("archive", {}, "Archive"), ("trash", {}, "Trash"), ("move", {"folder": "büro"}, "Clients/Büro")],
    ids=["archive", "trash", "move"],
)
def test_filing_moves_just_those_mails_and_undo_brings_each_back(box, tool, args, target):
    box.create("Clients/Büro")
    box.put("INBOX", "goes 1", "stays")
    box.put("Work", "goes 2", flags=["read"])
    before, dates = box.everything(), [found["date"] for found in box("search").answer.value]
    done = box(tool, m=box.refs(subject="goes") + box.refs(folder="Work"), **args)
    assert (done.changed, box.everything()) == (2, {"INBOX": ["stays"], target: ["goes 1", "goes 2"]})
    assert (box.undo(done).changed, box.everything(), box.everything("read")) == (
        2,
        before,
        {"Work": ["goes 2"]},
    )
    assert [found["date"] for found in box("search").answer.value] == dates


def test_undo_leaves_a_mail_that_has_moved_on_and_says_so(box):
    box.put("INBOX", "a", "b")
    done = box("archive", m=box.refs())
    box("trash", m=box.refs(folder="Archive", subject="b"))
    back = box.undo(done)
    assert (back.changed, box.everything()) == (1, {"INBOX": ["a"], "Trash": ["b"]})
    assert back.notes == ["1 mail is no longer where I put it, so I could not bring it back."]


def test_a_mail_that_a_plan_has_moved_can_still_be_marked_and_answered(box):
    box.put("INBOX", "Offer")
    [ref] = box.refs()
    box("archive", m=[ref])
    box("mark", m=[ref], flagged=True)
    box("reply", m=ref, body="Yes.")
    assert box.everything("flagged") == box.everything("answered") == {"Archive": ["Offer"]}


@pytest.mark.parametrize("folder", ["Sent", "Drafts", "Outbox", "Nowhere"])
def test_a_move_to_a_folder_that_means_something_or_is_missing_is_refused(box, folder):
    box.create("Outbox")
    box.put("INBOX", "a")
    with pytest.raises(Refusal):
        box("move", m=box.refs(), folder=folder)
    assert (box.everything(), box.sent) == ({"INBOX": ["a"]}, [])


def test_undo_gives_each_mail_the_flags_that_it_had(box):
    box.put("INBOX", "plain", "other")
    box.put("INBOX", "read", flags=["read"])
    box.put("INBOX", "flagged", flags=["flagged"])
    chosen = [ref for ref in refs(box("search")) if ref["subject"] != "other"]
    done = box("mark", m=chosen, read=True, flagged=True)
    assert box.everything("read") == box.everything("flagged") == {"INBOX": ["flagged", "plain", "read"]}
    assert done.changed == box.undo(done).changed == 3
    assert (box.everything("read"), box.everything("flagged")) == (
        {"INBOX": ["read"]},
        {"INBOX": ["flagged"]},
    )


def test_known_mail_is_anyones_while_an_outsiders_move_could_be_undone(box):
    box.put("INBOX", "Ann's offer", mail("Bob's offer", BOB))
    done = box("archive", m=box.refs(limit=1))
    labels = [
        box.call("mail.search", {"known": True}, known=[ANN, BOB], filed=filed).answer.label.writers
        for filed in ([], done.undo.args["moved"])
    ]
    assert labels == [{f"mail:{ANN}"}, {f"mail:{ANN}", ANYONE}]
