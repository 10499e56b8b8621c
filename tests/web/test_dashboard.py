from dataclasses import replace
from datetime import timedelta

from codekeeper.clock import now
from codekeeper.store.admin.usage import Usage


def test_the_dashboard_adds_up_the_calls_of_its_period(runtime, user, visitor):
    read = Usage(now(), user().id, "codekeeper_get_file", "client", "ok", 1024, 0, "range", 11 * 1024, False, False)
    edit = replace(read, tool="codekeeper_edit_file", microseconds=7_000, read_mode=None, file_bytes=None)
    admin = visitor()
    assert "No calls in this period" in admin.text("/admin/mcp", period="24h")
    for record in (
        *(replace(read, microseconds=1_000 * number, cut=number <= 5) for number in range(1, 20)),
        replace(read, microseconds=900_000, read_mode="full", answer_bytes=13 * 1024),
        *(replace(edit, outcome=outcome) for outcome in ("no_match", "no_match", "no_match", "rate_limited")),
        replace(edit, netted=True),
        replace(edit, at=now() - timedelta(days=10)),
    ):
        runtime.usage.record(record)
    runtime.usage.flush()
    text = admin.text("/admin/mcp")
    for figures in (
        "Calls 25 37 KiB of answers",
        "Bytes saved 190 KiB",
        "Cut to fit 5 20.0% of calls",
        "Refused 4 16.0% of calls",
        "Rate limited 1 ",
        "Caught by the net 1 ",
        "replaced an answer of edit_file (1)",
        "get_file 20 10.0 ms 19.0 ms 32 KiB 5 0",
        "edit_file 5 7.0 ms 7.0 ms 5 KiB 0 4",
        "range 19 1 KiB full 1 13 KiB",
        "no_match 3 rate_limited 1",
    ):
        assert figures in text
    assert "Calls 26 " in admin.text("/admin/mcp", period="30d")
