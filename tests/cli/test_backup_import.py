import json

import pytest

from tests.backup_zips import TYPICAL, zipped

pytestmark = pytest.mark.database("sqlite")


@pytest.fixture
def run_import(cli, tmp_path):
    def run_import(data, *options):
        path = tmp_path / "Backup.ZIP"
        path.write_bytes(data)
        return cli.run("import", path, *options)

    return run_import


def test_import_takes_a_backup_and_says_what_it_did_not_carry(run_import):
    first = run_import(zipped(TYPICAL))
    assert first.exit_code == 0
    assert first.stdout.startswith("not carried: bookmarks (1)")
    assert first.stdout.endswith("Imported 4 files, 4 notes, 1 board, 1 collection, 2 collection items.\n")
    again = run_import(zipped(TYPICAL | {"files/stray": ""}), "--json")
    report = json.loads(again.stdout)
    assert (again.exit_code, report["carried"], report["left"][0]["what"]) == (1, {}, 'entry "files/stray"')


def test_a_damaged_backup_and_options_that_cannot_apply_are_refused(run_import):
    damaged = run_import(zipped(TYPICAL)[:-30])
    assert (damaged.exit_code, damaged.stdout) == (1, "")
    assert "backup_damaged" in damaged.stderr
    assert run_import(zipped(TYPICAL), "--prefix", "old").exit_code == 2
