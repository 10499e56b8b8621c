from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from codekeeper.store.columns import metadata
from codekeeper.store.database import REVISION


def test_the_migrations_build_the_schema_that_the_code_uses(runtime):
    with runtime.store.connect() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, metadata) == []
        assert context.get_current_revision() == REVISION
