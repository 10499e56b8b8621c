"""Sign-in to the web app."""

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    pass
