"""Arguments for any tool, made from its schema: mostly plausible, so that they get past validation, and often not."""

import json
from contextlib import suppress

from codekeeper.answers.request import Request
from codekeeper.refusal import Refusal
from codekeeper.tools.registry import TOOLS

NUMBERS = [-(2**63), -1, 0, 1, 1, 2, 2, 3, 7, 100, 2_002, 2_003, 8_000, 10**6, 2**31 - 1, 2**31, 2**53, 2**63, 10**30]
PIECES = [
    *("", " ", "\n", "\r\n", "\t", "\0", "\x1b", "\x7f", "\x85", '"', "'", "\\", "%", "_", "%s", "{0}", "$1", "`"),
    *("/", ".", "..", "../", "*", "**", "?", "[", "[z-a]", "{a,b}", "(", "a|", "^", "$", ".*", r"\pL+", "(?i)", "!"),
    *("-", "--all", ":", "@{1}", "~1", "#", " #2", " > ", "0", "-1", "²", "٣", "1e999", "null", "true", "[1, 2]"),
    *("שלום", "\u200f", "\ufeff", "\u2028", "\uffff", "e\u0301", "ß", "İ", "ﬃ", "👩‍💻", "\U0010ffff", "a", "filler"),
    *("0" * 24, "f" * 24, "0" * 40, "f" * 64),
]
# What an argument of that name takes, beside the world's own value.
PLAUSIBLE = {
    **dict.fromkeys(("ref", "base", "head"), ("main", "HEAD", "wide", "refs/heads/main", "main:guide.md", "main^")),
    **dict.fromkeys(("color", "mode"), ("green", "#abc", "#FFCC00", "screen", "surface")),
    **dict.fromkeys(("query", "old_string"), ("filler", "e", "Title", "שלום", '"a b" c', "l+", "def ", '""')),
    "encoding": ("utf-16", "windows-1255", "latin1", "iso-2022-jp", "replacement", "x-user-defined", "hex", "utf-7"),
    "file_pattern": ("*.md", "**/*", "docs/", "*.{py,md}"),
    "section": ("Title", "Title > Part 3", "Part", "Part 1 #1", "#1"),
    "symbol": ("f1", "Box.open", "k1", "k1.list[0]", "Title", "open"),
    "on_conflict": ("merge",),
    "request_id": ("r" * 16, "ש" * 128),
    "language": ("markdown", "python"),
    "prefix": ("docs/", "docs", "plan", "/shared/", "/shared/owner/docs/"),
    "new_name": ("moved/", "/", "docs/", "/shared/owner/docs/new.md"),
    "key": ("k1", "k1.list[0]", "k1.list[1]", "a.b.c", '"a.b"', "status"),
    "value": ("null", "[]", '{"a":[1,"שלום"]}', '"a\\nb"', "1e400", "3.10"),
    "name": ("f1", "open", "Box.open", "new"),
    **dict.fromkeys(("since", "until"), ("2020-01-01", "2020-01-01T00:00:00+03:00", "0001-01-01", "9999-12-31T23:59")),
    "where": (["status=1"], ["due<2027-01-01", "tags=a"], ["a!=b"]),
    "fields": (["status"], ["a", "a"]),
}


class Inventor:
    def __init__(self, chance, world, more):
        """`more` has further real values, by argument."""
        self.chance, self.world, self.more = chance, world, more

    def arguments(self, schema):
        wildness = self.chance.choice((0, 0, 0.1, 0.3, 0.8))
        return self._object(schema, wildness)

    def with_forged_cursor(self, tool, sent):
        """The checksum is right, and what it covers is not."""
        with suppress(Refusal):
            model = TOOLS[tool].arguments
            model.parse(values := model.tidy(sent))
            request = Request.parse(tool, values, 0)
            pins = ["", self.world.values["file_id"], *self.more["pin"]]
            if request.cursor and request.cursor.place:
                pin, place = request.cursor.pin, request.cursor.place
            else:
                pin = request.cursor.pin if request.cursor else self.chance.choice(pins)
                place = self.chance.choices((1, 1, 1, "a"), k=self.chance.randint(0, 4))
            pin = self.chance.choice((pin, pin, pin, self._spoilt(pin), self.chance.choice(pins)))
            return sent | {"cursor": request.write_cursor(pin, [self._nearby(part) for part in place])}
        return sent

    def _nearby(self, part):
        if isinstance(part, str):
            return self.chance.choice((part, self._spoilt(part)))
        return self.chance.choice((part, part + 1, abs(part - 1), self.chance.choice(NUMBERS)))

    def _object(self, schema, wildness):
        properties, required = schema.get("properties", {}), schema.get("required", ())
        optional = [name for name in properties if name not in required]
        names = [name for name in required if self.chance.random() > wildness / 10]
        # These are optional only because another argument can stand for them.
        names += [name for name in optional if name in ("file_name", "code", "content") and self.chance.random() < 0.8]
        # Some writes need the guard, and would otherwise seldom get both it and their other arguments right.
        if "expected_content_sha256" in optional and self.chance.random() < 0.5:
            names.append("expected_content_sha256")
        names += self.chance.sample(optional, min(self.chance.choice((0, 1, 1, 2, 2, 3, 5)), len(optional)))
        sent = {name: self._value(name, properties[name], wildness) for name in names if name != "cursor" or wildness}
        return sent | {self._text(): 1} if self.chance.random() < wildness / 10 else sent

    def _value(self, name, schema, wildness):
        value = self._plausible(name, schema, wildness)
        if self.chance.random() >= wildness:
            return value
        if isinstance(value, str) and self.chance.random() < 0.8:
            return self._spoilt(value)
        wrong = [None, True, 1.5, 1e300, "", [], {}, [value], [value] * 60, {name: value}, json.dumps(value), "\ud800"]
        return self.chance.choice([*wrong, self._text(), self.chance.choice(NUMBERS)])

    def _plausible(self, name, schema, wildness):
        if name in self.world.values and self.chance.random() < 0.5:
            return self.world.values[name]
        if known := [*schema.get("enum", ()), *PLAUSIBLE.get(name, ()), *self.more.get(name, ())]:
            return self.chance.choice(known)
        match schema["type"]:
            case "boolean":
                return self.chance.random() < 0.8
            case "integer":
                return self.chance.choice((8_000, 20_000) if name == "max_bytes" else NUMBERS)
            case "array" if schema["items"]["type"] == "integer":
                return sorted(self.chance.choices(NUMBERS[2:], k=2))
            case "array":
                return [self._value("", schema["items"], wildness) for _ in range(self.chance.choice((1, 2, 3, 20)))]
            case "object":
                return (
                    self._item(wildness)
                    if name == "" and "kind" in schema["properties"]
                    else self._object(schema, wildness)
                )
        is_address = name.endswith(("_id", "_sha256")) or name.startswith("repo")
        return self.world.values.get(name, "0" * 24) if is_address else self._text()

    def _item(self, wildness):
        """A batch's item takes the arguments of another tool."""
        tools = {"saved": "get_file", "note": "get_note", "file": "get_repo_file", "section": "docs_get_section"}
        kind, tool = self.chance.choice(list(tools.items()))
        return {"kind": kind} | self._object(TOOLS[f"codekeeper_{tool}"].schema, wildness)

    def _text(self):
        text = "".join(self.chance.choices(PIECES, k=self.chance.randint(1, 4)))
        length = self.chance.choice((0, 0, 0, 0, 0, 50, 80, 255, 500, 1_000, 4_096, 20_000))
        return (text * length)[:length] or text

    def _spoilt(self, text):
        at = self.chance.choice((0, len(text), self.chance.randint(0, len(text))))
        piece = self._text()
        return self.chance.choice(
            (text[:at], text.upper(), piece, text[:at] + piece + text[at:], text[:at] + piece[:1] + text[at + 1 :])
        )
