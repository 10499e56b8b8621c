"""Who is signed in to the web app, and who has tried to."""

from sqlalchemy import Column, Table, Text

from codekeeper.store.columns import Moment
from codekeeper.store.schema.base import metadata, owned_by_user

sessions = Table(
    "sessions",
    metadata,
    Column("secret_sha256", Text, primary_key=True),
    owned_by_user(index=True),
    Column("expires_at", Moment, nullable=False),
)

sign_in_links = Table(
    "sign_in_links",
    metadata,
    Column("secret_sha256", Text, primary_key=True),
    owned_by_user(),
    Column("expires_at", Moment, nullable=False),
)

password_attempts = Table(
    "password_attempts",
    metadata,
    Column("id", Text, primary_key=True),
    # Hashed, because people type their password into the field for the name.
    Column("name_sha256", Text, nullable=False, index=True),
    Column("address", Text, nullable=False, index=True),
    Column("at", Moment, nullable=False, index=True),
)
