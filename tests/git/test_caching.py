from codekeeper.git.caching import RowCache


def test_the_least_lately_used_list_makes_room_and_the_latest_always_stays():
    cache, built = RowCache(max_rows=250), []
    for key, rows in [("a", 100), ("b", 100), ("a", 100), ("c", 100), ("a", 100), ("b", 100), ("z", 999), ("z", 999)]:
        assert len(cache.get(key, lambda key=key, rows=rows: built.append(key) or (key,) * rows)) == rows
    assert built == ["a", "b", "c", "b", "z"]
