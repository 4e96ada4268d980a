"""The web, Drive, text messages and speech, as an owner meets them."""

from outside.drive import GOOGLE
from pratique.chat.menu import help_text
from pratique.core.settings import Settings
from pratique.launcher import home
from pratique.launcher.demo.anthropic import Words
from pratique.launcher.demo.stage import until


def test_a_search_needs_no_card_and_no_fetch_reaches_this_host(owner, system):
    engines = system.outside["web"]
    engines.hits = [("Tides", f"{engines.url}/page", "High water at NOON")]
    said = owner.run("for hit in web.search('tides', read=1):\n    say(f'{hit.title}: {hit.text}')")
    assert said == "Tides: High water at NOON\n\n— shaped by outsiders"
    assert "private network" in owner.run(f"say(web.fetch('{engines.url}/page').text)") and owner.cards == []
    card = owner.held(owner.run("web.fetch(web.search('tides')[0].url)"))
    assert "web.fetch to everyone" in card and f"url: {engines.url}/page" in card
    assert {asked.path for asked in engines.asked} == {"/search"} and "NOON" not in system.seen_by_planner()


def test_a_delegate_digs_through_a_crash_with_one_progress_message_and_lists_its_sources(owner, system):
    def progress():
        return [m for m in owner.telegram.chat.shown.values() if "Working on" in m.get("text", "")]

    system.outside["web"].hits = [("Rents", "https://rents.example/2030", "About 12 a metre")]
    system.outside["drive"].add("Tenancy", "The rent is 900", kind=f"{GOOGLE}document")
    plans = [
        "delegate('Is my rent fair?', tools=['web.search', 'drive.search', 'drive.read'])",
        "look(web.search('rents'))",
        "look(drive.read(drive.search('rent')[0]))",
    ]
    asked = system.model.requests["planner"]
    system.model.planner = lambda text: (
        Words("You pay 900 [2], and 12 a metre is usual [1].")
        if "The rent is 900" in text
        else plans[text.count("<goal>") + text.count("<your_plan>")]
    )
    owner.write("Is my rent fair?")
    until(lambda: len(asked) == 1)
    system.model.delay_s["planner"] = 2
    until(lambda: len(asked) == 2)
    system.service("orchestrator").kill()
    system.model.delay_s["planner"] = 5
    [first] = until(progress)
    assert first["text"].startswith("Working on: deciding on the next step.")
    assert owner.hear() == "You pay 900 [1], and 12 a metre is usual [2].\n\n— shaped by outsiders"
    assert owner.hear().startswith(
        "Sources:\n1. File: Tenancy.txt\n2. Page: https://rents.example/2030 · Rents"
    )
    assert owner.cards == [] and until(lambda: not progress())


def test_a_drive_file_is_read_freely_and_a_sensitive_one_like_a_vault_file(owner, system):
    google, voice = system.outside["drive"], system.outside["speech"]
    earlier = len(google.downloads)
    google.add("Lease", "Three months", kind=f"{GOOGLE}document")
    google.add("Testament", "BEQUEST-TO-ANN", google.folder("legal", "private"))
    assert owner.run("say(drive.read(drive.search('months')[0]).text)").startswith("Three months\n\n— shaped")
    assert owner.cards == []

    plan = "will = drive.read(drive.search('testament')[0])\nsay(will.text)\nspeak(will.text)"
    assert "file name: Testament" in owner.held(owner.run(plan)) and len(google.downloads) == earlier + 1
    owner.approve(owner.run(plan))
    assert owner.hear().startswith("BEQUEST-TO-ANN\n\n— shaped by outsiders")
    card = owner.held(owner.hear())
    assert "Vault: the provider" in card and 'the vault file "Testament"' in card
    assert not any(b"BEQUEST" in asked.body for asked in voice.asked)
    assert "is not at hand" in owner.run("say(will.text)") and "Testament" not in system.seen_by_planner()


def test_a_contact_gets_a_text_message_with_no_card(owner, system):
    plan = "contact.save('Ann', phone='0151 2345-6789')\nsms.send(contact.get('Ann').phone, 'I am late.')"
    assert "a text message to +4915123456789" in owner.run(plan) and owner.cards == []
    assert system.outside["sms"].sent[-1] == ("+4915123456789", "I am late.")


def test_speech_comes_as_a_voice_message_that_names_its_source_or_else_as_a_file(owner, system):
    owner.forward("Pay me.", "Read this aloud.", "speak(attachments[0].text)")
    assert owner.telegram.files[owner.last["voice"]["file_id"]] == b"ID3Pay me."
    assert owner.last["caption"] == "— shaped by what you attached or forwarded" and owner.cards == []
    owner.telegram.no_voice.add(owner.id)
    owner.write("Greet me.", "speak('Hello.')")
    assert owner.file() == b"ID3Hello." and "caption" not in owner.last


def test_help_names_only_what_is_configured(system):
    settings = home.settings(system.home)
    bare = help_text(Settings(telegram=settings.telegram))
    for name in ("Web", "Drive", "Text messages", "Voice replies"):
        assert name in help_text(settings) and name not in bare
    assert "GitHub" not in bare and "MCP" not in bare
