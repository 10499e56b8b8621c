import json
import textwrap

import pytest

from codekeeper.auth.tokens import ACCESS_PREFIX, PREFIX
from codekeeper.text.credentials import added_credential, find_credentials
from tests.credentials import KINDS, sample, samples

BEGIN = "-----BEGIN RSA PRIVATE" + " KEY-----"
END = BEGIN.replace("BEGIN", "END")


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_found_with_its_line_and_span(kind):
    for seed in range(20):
        value = sample(kind, seed)
        text = f"שלום\r\n\r\nהמפתח={value}, ok"
        [found] = find_credentials(text)
        assert (found.kind, found.line, text[found.start : found.end]) == (kind, 3, value)


def test_they_come_in_order_even_inside_a_json_string():
    text = json.dumps("\n".join(reversed(samples().values())))
    assert [found.kind for found in find_credentials(text)] == KINDS[::-1]


def test_the_other_shapes_of_a_kind_are_found():
    letters = sample("Stripe key").removeprefix("sk_live_")
    for text in (
        f"github_pat_{letters[:22]}_{letters[22:81]}",
        f"rk_live_{letters}",
        f"sk-{letters[:20]}T3BlbkFJ{letters[20:40]}",
        f"xapp-1-A{letters[:10].upper()}-9081726354091-{letters[:32].encode().hex()}",
        sample("AWS access key").replace("AKIA", "ASIA"),
    ):
        assert len(list(find_credentials(text))) == 1, text


@pytest.mark.parametrize("prefix", [PREFIX, ACCESS_PREFIX])
def test_our_own_prefixes_are_known(prefix):
    assert list(find_credentials(prefix + sample("CodeKeeper token").removeprefix("ckmcp_")))


@pytest.mark.parametrize(
    "text",
    [
        "AKIA" + "IOSFODNN7EXAMPLE",
        "gho_" + "16C7e42F292c6912E7710c838347Ae178B4a",
        "sk_test_" + "4eC39HqLyjWDarjtT1zdp7dc",
        "sk_live_" + "4eC39HqLyjWDarjtT1zdp7dc",
        "hooks.slack.com/services/T00000000/B00000000/" + "X" * 24,
        "sk-ant-api03-" + "x" * 95,
        sample()[:-1] + "!",
        sample().replace("ghp_", "ghp_0")[:-1],
        "Q" + sample("AWS access key"),
        f"{BEGIN}\n...\n{END}",
        f"{BEGIN}\n{'X' * 200}\n{END}",
        f'if text.startswith("{BEGIN}") and text.endswith("{END}"):',
    ],
    ids=range(12),
)
def test_examples_and_placeholders_pass(text):
    assert list(find_credentials(text)) == []


def test_only_a_new_value_is_added():
    old = f"{sample()}\n{sample('private key')}\n"
    assert added_credential(old, "moved\n" + textwrap.indent(old, "  ")) is None
    assert added_credential(old, f"{sample()}\n{sample(seed=1)}").line == 2


@pytest.mark.parametrize("unit", [BEGIN + "\n", "sk-", "sk-ant-api03-", "A"], ids=range(4))
def test_many_openings_find_nothing(unit):
    assert list(find_credentials(unit * 20_000 + "a" * 200)) == []


@pytest.mark.parametrize("kind", KINDS)
def test_a_credential_that_one_character_completes_is_added(kind):
    value = sample(kind)
    prose = "Some prose.\n" * 1_000
    for place in range(1, len(value), 7):
        old = f"{prose}{value[:place]}…{value[place:]}\n{prose}"
        assert added_credential(old, old.replace("…", "")).line == 1_001
