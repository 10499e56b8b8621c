"""Settings are what an operator can change. Each field is also the environment variable `CODEKEEPER_<FIELD>`."""

import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from codekeeper import limits
from codekeeper.refusal import Refusal

ENV_PREFIX = "CODEKEEPER_"


class Settings(BaseModel):
    """These are the settings of one process. `load_settings` reads them from the environment."""

    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True)

    home: Path = Field(
        default_factory=lambda: user_data_path("codekeeper", appauthor=False),
        description="The data folder: the SQLite store, mirrors and caches. By default the platform's data folder.",
    )
    database_url: str | None = Field(
        default=None,
        repr=False,
        description="`postgresql://user:password@host/name` or `sqlite:///path`. By default SQLite in the data folder.",
    )
    public_url: str | None = Field(
        default=None,
        description="The address at which clients reach `serve`, such as `https://keeper.example.com`. "
        "Without it only loopback host names are served.",
    )
    max_answer_bytes: int = Field(
        default=limits.DEFAULT_BUDGET_BYTES,
        ge=limits.MIN_BUDGET_BYTES,
        le=limits.MAX_BUDGET_BYTES,
        description="The budget of an answer, from 8,000 to 500,000 bytes. Reconnect clients after changing it.",
    )
    answers: Literal["full", "brief"] = Field(
        default="full",
        description="`brief` leaves out of each answer what the caller knows. Over HTTP, `?answers=` overrides it.",
    )
    secret_check: bool = Field(
        default=True,
        description="Whether a tool's write that adds a credential of a published shape is refused.",
    )
    sync_interval_seconds: int = Field(
        default=300,
        ge=0,
        description="How long a server waits between two syncs of a repository. With 0 it only makes missing mirrors.",
    )
    client_document_hosts: str = Field(
        default="claude.ai,claude.com,chatgpt.com,cursor.com,vscode.dev,insiders.vscode.dev,zed.dev",
        description="The only hosts from which an OAuth client's metadata document is fetched, separated by commas. "
        "With `none`, every client registers instead.",
    )
    rate_limit_per_minute: int = Field(
        default=600,
        ge=0,
        le=10**9,
        description="How many calls a user may make in a minute over HTTP, on all instances together. 0: no limit.",
    )
    model_idle_seconds: int = Field(
        default=120,
        ge=1,
        le=10**9,
        description="How long the process that holds the search model stays after its last work.",
    )
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = Field(
        default="INFO",
        description="`DEBUG`, `INFO`, `WARNING` or `ERROR`. At `INFO`, `serve` logs a line for each call.",
    )
    posthog_key: str | None = Field(
        default=None,
        repr=False,
        description="A PostHog project's key, to send it an event for each call. Off by default.",
    )
    posthog_host: str | None = Field(
        default=None, description="Where that project is, such as `https://eu.i.posthog.com`. Needed with the key."
    )
    telegram_token: str | None = Field(
        default=None,
        repr=False,
        description="A Telegram bot's token, from BotFather. With it, `serve` runs the bot.",
    )
    telegram_api_url: str = Field(
        default="https://api.telegram.org", repr=False, description="The Bot API server that the bot talks to."
    )

    @field_validator("telegram_token")
    @classmethod
    def _shaped_like_a_bots_token(cls, token: str | None) -> str | None:
        if token is None:
            return None
        if not re.fullmatch(r"\d+:[\w-]+", token.strip(), re.ASCII):
            raise ValueError("give the token as BotFather wrote it: digits, a colon, and then letters and digits")
        return token.strip()

    @field_validator("telegram_api_url")
    @classmethod
    def _http_url(cls, url: str) -> str:
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.query:
            raise ValueError("give the server's address, such as http://127.0.0.1:8081")
        return url.strip().rstrip("/")

    @field_validator("log_level", mode="before")
    @classmethod
    def _any_case(cls, level: object) -> str:
        return str(level).upper()

    @field_validator("posthog_host")
    @classmethod
    def _named_with_key(cls, host: str | None, info: ValidationInfo) -> str | None:
        if info.data.get("posthog_key") and not (host or "").startswith(("http://", "https://")):
            raise ValueError("with a key, give the project's URL, such as https://eu.i.posthog.com")
        return host

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @field_validator("client_document_hosts")
    @classmethod
    def _hosts_only(cls, hosts: str) -> str:
        if not re.fullmatch(r"[\w.:, -]*", hosts, re.ASCII):
            raise ValueError("give host names alone, such as claude.ai,chatgpt.com")
        names = hosts.lower().replace(",", " ").split()
        return ",".join(name for name in names if name != "none") or "none"

    @field_validator("public_url")
    @classmethod
    def _origin_only(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        extras = parts.path.strip("/") or parts.query or parts.fragment or parts.username
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or extras:
            raise ValueError("give a scheme and a host alone, such as https://keeper.example.com")
        default_port = ":443" if parts.scheme == "https" else ":80"
        return f"{parts.scheme}://{parts.netloc.lower().removesuffix(default_port)}"


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Refuse unless a module is installed, naming the package's extra that brings it and what needs it."""
    if find_spec(module) is None:
        raise Refusal(
            "missing_extra", f"{purpose} needs the extra `{extra}`. Install again from the clone, as `PATH[{extra}]`."
        )


def load_settings(**overrides: Any) -> Settings:
    """Read the environment; `overrides` that are not None win over it."""
    # Not through pydantic-settings, whose import would be a tenth of every command's time.
    variables = {name.upper(): value for name, value in os.environ.items()}
    values: dict[str, Any] = {name: variables.get(ENV_PREFIX + name.upper()) or None for name in Settings.model_fields}
    values |= {name: value for name, value in overrides.items() if value is not None}
    try:
        return Settings(**{name: value for name, value in values.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        variable = f"{ENV_PREFIX}{problem['loc'][0]}".upper()
        raise Refusal("invalid_setting", f"{variable}: {problem['msg'].removeprefix('Value error, ')}.") from None
