"""A connection's project orders what it is shown, and hides nothing."""

import pytest

from tests.agents import over_http


@pytest.fixture
def filled(agent, cli):
    agent.save("app/handover.md", "Next: the parser.")
    agent.save("app/plan.md", "plan")
    agent.save("diary.md", "diary")
    cli.ok("instructions", "set", "-", input=b"Be brief.")
    cli.ok("instructions", "set", "-", "--project", "app", input=b"Use tabs.")


def test_the_primer_leads_with_the_project(filled, connect, agent):
    working = connect(project="app/")
    primer = working.ok("get_primer")["primer"]
    places = [
        primer.index(text) for text in ("Next: the parser.", "Use tabs.", "- app/plan.md", "Be brief.", "- diary.md")
    ]
    assert places == sorted(places)
    assert "Use tabs." in working.client.instructions
    assert working.text("diary.md") == "diary"
    assert "Use tabs." not in agent.ok("get_primer")["primer"]


def test_the_handover_is_kept_in_the_project(filled, connect):
    working = connect(project="app/")
    (message,) = working.portal.call(working.client.get_prompt, "hand_over").messages
    assert "app/handover.md. That file exists." in message.content.text


@pytest.mark.database("sqlite")
def test_a_url_names_the_project_but_opens_nothing_outside_a_fence(filled, url, token):
    for prefix, is_told in (("", True), ("other/", False)):
        with over_http(f"{url}/mcp?project=app", token(prefix=prefix)) as agent:
            primer = agent.ok("get_primer")["primer"]
            assert ("Use tabs." in primer, "the parser" in primer) == (is_told, is_told)


def test_a_projects_instructions_are_undone_by_themselves(filled, cli):
    cli.ok("undo", cli.json("log")[0]["change_id"])
    assert (cli.ok("instructions", "show", "--project", "app"), cli.ok("instructions", "show")) == (b"", b"Be brief.\n")
