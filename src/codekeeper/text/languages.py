"""This module names the language that a file's name suggests."""

from pathlib import PurePosixPath

PLAIN = "text"

_SPELLINGS = {
    "bash": ".sh .bash .zsh .bashrc .zshrc",
    "c": ".c .h",
    "cpp": ".cc .cpp .cxx .hh .hpp .hxx",
    "csharp": ".cs",
    "css": ".css",
    "csv": ".csv",
    "dart": ".dart",
    "diff": ".diff .patch",
    "dockerfile": "dockerfile .dockerfile",
    "go": ".go",
    "html": ".html .htm",
    "ini": ".ini .cfg",
    "java": ".java",
    "javascript": ".js .mjs .cjs .jsx",
    "jinja": ".jinja .jinja2 .j2",
    "json": ".json .jsonc .ipynb",
    "kotlin": ".kt .kts",
    "lua": ".lua",
    "makefile": "makefile .mk",
    "markdown": ".md .markdown .mdx",
    "perl": ".pl .pm",
    "php": ".php",
    "powershell": ".ps1",
    "python": ".py .pyi .pyw",
    "r": ".r",
    "rst": ".rst",
    "ruby": ".rb gemfile rakefile",
    "rust": ".rs",
    "scala": ".scala",
    "scss": ".scss",
    "sql": ".sql",
    "swift": ".swift",
    "toml": ".toml",
    "typescript": ".ts .mts .cts .tsx",
    "vue": ".vue",
    "xml": ".xml .svg",
    "yaml": ".yaml .yml",
}
_OTHER_NAMES = {"c#": "csharp", "c++": "cpp", "shell": "bash"}
_LANGUAGES = {spelling: language for language, spellings in _SPELLINGS.items() for spelling in spellings.split()}


def language_of(name: str) -> str:
    """Return a file's language, by its whole name or else its suffix. An unknown one is `text`."""
    path = PurePosixPath(name.lower())
    return _LANGUAGES.get(path.name) or _LANGUAGES.get(path.suffix, PLAIN)


def suffix_for(language: str) -> str:
    """Return a suffix for a text in a language, which may be named as a code block names it: `python` or `py`."""
    language = language.lower()
    language = _OTHER_NAMES.get(language, language)
    if language not in _SPELLINGS and f".{language}" in _LANGUAGES:
        return f".{language}"
    spellings = _SPELLINGS.get(language, ".txt").split()
    return next(spelling for spelling in spellings if spelling.startswith("."))
