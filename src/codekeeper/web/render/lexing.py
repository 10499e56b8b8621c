"""This worker turns texts and their languages into runs of one colour. `highlighting` starts it, and says why."""

import json

from codekeeper import limits, processes

_MEMORY_BYTES = 1_024 * limits.MIB

# Of a token's type and its parents, the first that is here decides.
_CLASSES = {
    "Token.Comment.Preproc": "keyword",
    "Token.Comment.PreprocFile": "string",
    "Token.Comment": "comment",
    "Token.Generic.Deleted": "keyword",
    "Token.Generic.Heading": "heading",
    "Token.Generic.Inserted": "string",
    "Token.Generic.Subheading": "heading",
    "Token.Keyword.Constant": "constant",
    "Token.Keyword.Type": "type",
    "Token.Keyword": "keyword",
    "Token.Literal.Number": "constant",
    "Token.Literal.String.Escape": "constant",
    "Token.Literal.String.Interpol": "constant",
    "Token.Literal.String": "string",
    "Token.Name.Attribute": "constant",
    "Token.Name.Builtin": "constant",
    "Token.Name.Class": "type",
    "Token.Name.Decorator": "function",
    "Token.Name.Exception": "type",
    "Token.Name.Function": "function",
    "Token.Name.Tag": "function",
    "Token.Operator.Word": "keyword",
}


def runs(language: str, text: str) -> list[tuple[str, int]]:
    """Return the class and the length of each run of one colour in a text.

    There are none if the language has no lexer, or if its lexer did not keep to the text.
    """
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        tokens = list(get_lexer_by_name(language).get_tokens_unprocessed(text))
    except ClassNotFound:
        return []
    if "".join(value for _, _, value in tokens) != text:
        return []
    classes = {kind: _class_of(str(kind)) for kind in {kind for _, kind, _ in tokens}}
    found: list[tuple[str, int]] = []
    last_may_join = False
    for _, kind, value in tokens:
        color = classes[kind]
        # A plain word in another script keeps a run to itself, so that it cannot swap places with the next one.
        may_join = bool(color) or value.isascii()
        if may_join and last_may_join and found[-1][0] == color:
            found[-1] = (color, found[-1][1] + len(value))
        else:
            found.append((color, len(value)))
        last_may_join = may_join
    return found


def _class_of(kind: str) -> str:
    while kind and kind not in _CLASSES:
        kind = kind.rpartition(".")[0]
    return _CLASSES.get(kind, "")


def serve() -> None:
    """Answer requests, each a JSON list of languages with their texts."""
    processes.serve(_reply, _MEMORY_BYTES)


def _reply(request: bytes) -> list[bytes]:
    return [b"", json.dumps([runs(language, text) for language, text in json.loads(request)]).encode()]
