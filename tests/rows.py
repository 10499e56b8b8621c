"""The store behind the product's back: for ageing rows, damaging them, and checking that nothing is left or changed."""

from sqlalchemy import event, func, select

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


def statements(runtime):
    """A list that gets the SQL of each later statement. SQLite is asked itself, since some pass SQLAlchemy by."""
    sent, engine = [], runtime.store.engine
    if runtime.store.is_sqlite:
        event.listen(engine, "connect", lambda connection, _: connection.set_trace_callback(sent.append))
        runtime.store.close()
    else:
        event.listen(engine, "before_cursor_execute", lambda *call: sent.append(call[2]))
    return sent


def everything(runtime, *, but=()):
    return {table: sorted(rows(runtime, table), key=str) for table in TABLES if table not in but}
