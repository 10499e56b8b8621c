"""OAuth clients and grants."""

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    pass
