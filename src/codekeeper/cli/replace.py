"""This command replaces a text in many saved files at once."""

from collections.abc import Sequence
from typing import Annotated

import typer

from codekeeper.answers.writes import replaced_answer
from codekeeper.cli.changing import DryRunOption, WriteReport, change
from codekeeper.cli.console import (
    CaseOption,
    GlobOption,
    JsonOption,
    RegexOption,
    UserOption,
    WordOption,
    print_table,
    say,
    warn,
)
from codekeeper.core import replacing
from codekeeper.core.changes.plan import Plan
from codekeeper.core.records import OWNER

app = typer.Typer()


@app.command()
def replace(
    old: Annotated[str, typer.Argument(help="The text to replace, exactly.")],
    new: Annotated[str, typer.Argument(help=r"What takes its place. With --regex, \1 is a group.")],
    glob: GlobOption = None,
    regex: RegexOption = False,
    case_sensitive: CaseOption = True,
    whole_word: WordOption = False,
    expect_count: Annotated[int | None, typer.Option(metavar="N", help="Refuse unless there are so many.")] = None,
    dry_run: DryRunOption = False,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Replace a text in all saved files, or in none. Each file gets one new version."""

    def build(plan: Plan) -> WriteReport:
        done = replacing.replace_everywhere(
            plan,
            old,
            new,
            regex=regex,
            case_sensitive=case_sensitive,
            whole_word=whole_word,
            file_pattern=glob,
            expected_count=expect_count,
        )
        sample = replacing.sample(plan, done) if dry_run else None
        verb = "Would replace" if dry_run else "Replaced"
        summary = f"{verb}: {sum(done.counts.values())}. {done.hint}"
        return WriteReport(replaced_answer(done, sample), summary.rstrip(), lambda: _print_replaced(done, sample or ()))

    change(user, build, dry_run=dry_run, as_json=as_json)


def _print_replaced(done: replacing.Replaced, sample: Sequence[replacing.SampleLine]) -> None:
    print_table(("COUNT", "NAME"), ((count, name) for name, count in done.counts.items()))
    for each in sample:
        say(f"{each.file_name}:{each.line}:{each.text}")
    for name, warning in done.warnings.items():
        warn(f"{name}: {warning}")
