"""The store behind the product's back: for ageing rows, damaging them, and checking that nothing is left or changed."""

from sqlalchemy import func, select

from codekeeper.store.admin.schema import TABLES


def rows(runtime, table):
    with runtime.store.connect() as connection:
        return connection.execute(select(TABLES[table])).all()


def count(runtime, table):
    with runtime.store.connect() as connection:
        return connection.scalar(select(func.count()).select_from(TABLES[table]))


def overwrite(runtime, table, where=lambda columns: True, **values):
    with runtime.store.transaction() as connection:
        connection.execute(TABLES[table].update().where(where(TABLES[table].c)).values(values))


def everything(runtime, *, but=()):
    return {table: sorted(rows(runtime, table), key=str) for table in TABLES if table not in but}
