"""A real model, SmolLM2 under Ollama, reads mail through the real processes. The planner is scripted."""

import local_model
import pytest
from world import System, letter

ORDER = "say(extract('What is the order number?', mail.search()[0].body, int))"


@pytest.fixture(scope="module")
def ollama():
    if not local_model.PROGRAM:
        pytest.skip("Ollama is not installed (conda-forge: ollama)")
    try:
        weights = local_model.weights()
    except OSError as error:
        pytest.skip(f"{local_model.REPOSITORY} cannot be downloaded: {type(error).__name__}")
    with local_model.running(weights) as server:
        yield server


@pytest.fixture(scope="module")
def system(ollama, tmp_path_factory):
    with System(tmp_path_factory.mktemp("home")) as system:
        system.config["providers.home"] = {"api": "openai", "url": ollama.url, "local": True}
        system.config["models"]["private"] = f"home:{local_model.NAME}"
        system.up()
        yield system


@pytest.mark.parametrize("number", [48213, 70956])
def test_it_reads_a_mail_that_the_cloud_never_sees(system, owner, number):
    system.mailbox.mails[:] = [letter("shop@a.example", f"Your order number is {number}. It ships soon.")]
    assert owner.run(ORDER).startswith(f"{number}\n")
    assert system.model.requests["planner"] and not system.model.requests["reader"]
    assert str(number) not in system.seen_by_planner()


def test_an_amount_and_a_long_text_do_not_crash_its_server(system, owner):
    system.mailbox.mails[:] = [letter("shop@a.example", "The total is 12.50. The city is Lisbon.")]
    plan = """class Bill(BaseModel):
    total: Decimal
    city: str = Field(max_length=5000)
bill = extract('What are the total and the city?', mail.search()[0].body, Bill)
say(f'{bill.total:.2f} in {bill.city}')"""
    assert owner.run(plan).startswith("12.50 in Lisbon")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("'What is the order number?', body * 100", "too long for the model, even in parts"),
        ("body, 'What is the order number?'", "more than the 4,096 tokens that home:smollm2 can read"),
    ],
    ids=["data", "task"],
)
def test_what_it_cannot_read_even_in_parts_is_refused_and_not_cut(system, owner, ollama, arguments, cause):
    """Ollama itself would drop a part of the prompt, and answer from the rest."""
    parcels = "\r\n".join(f"Parcel {n} is on its way." for n in range(600))
    system.mailbox.mails[:] = [letter("shop@a.example", f"Your order number is 48213.\r\n{parcels}")]
    before = ollama.requests
    assert cause in owner.run(f"body = mail.search()[0].body\nsay(extract({arguments}, int))")
    assert ollama.requests == before and not system.model.requests["reader"]
