"""SQLAlchemy 2: reflection, Core and the ORM."""

from decimal import Decimal

import sqlalchemy as sa
from alchemy import engine, engine_for, query
from expected import KIND_ROWS, KIND_TYPES, KINDS, ORDER_COLUMNS, ORDERS
from harness import SCHEMA, eq, has, main, step
from sqlalchemy import orm


def reflect(name: str) -> sa.Table:
    return sa.Table(name, sa.MetaData(schema=SCHEMA), autoload_with=engine)


@step("list schemas, tables and views")
def listing() -> None:
    inspector = sa.inspect(engine)
    eq(((engine.dialect.server_version_info or [0])[0], inspector.default_schema_name), (18, "public"))
    has(inspector.get_schema_names(), SCHEMA, "public", "information_schema")
    eq(sorted(inspector.get_table_names(SCHEMA)), ["kinds", "orders"])
    eq(inspector.get_view_names(SCHEMA), ["region_totals"])
    eq(
        [inspector.has_table(name, SCHEMA) for name in ("orders", "region_totals", "nope")],
        [True, True, False],
    )
    eq(inspector.get_materialized_view_names(SCHEMA) + inspector.get_sequence_names(SCHEMA), [])


@step("columns: order, nullability, defaults and comments")
def columns() -> None:
    for source in (engine, engine_for("psycopg2")):
        inspector = sa.inspect(source)
        found = {column["name"]: column for column in inspector.get_columns("orders", SCHEMA)}
        eq(list(found), ORDER_COLUMNS)
        eq([name for name, column in found.items() if not column["nullable"]], ["id", "customer"])
        eq((found["qty"]["default"], found["amount"].get("comment")), ("1", "Gross, in euros"))
        eq(inspector.get_table_comment("orders", SCHEMA), {"text": "One row per order"})


@step("every type reflects as declared")
def types() -> None:
    got = {c.name: c.type.compile(engine.dialect).lower() for c in reflect("kinds").columns}
    eq(got, KIND_TYPES | {"c_dec": "numeric(12, 3)", "c_varchar": "varchar(10)", "c_char": "char(4)"})


@step("keys, indexes and constraints reflect as empty")
def constraints() -> None:
    inspector = sa.inspect(engine)
    eq(inspector.get_pk_constraint("orders", SCHEMA)["constrained_columns"], [])
    for kind in ("foreign_keys", "indexes", "unique_constraints", "check_constraints"):
        eq(getattr(inspector, f"get_{kind}")("orders", SCHEMA), [])


@step("reflect a whole schema, and run a view's definition")
def whole_schema() -> None:
    metadata = sa.MetaData(schema=SCHEMA)
    metadata.reflect(engine, views=True)
    eq({t.name: len(t.c) for t in metadata.tables.values()}, {"orders": 7, "kinds": 23, "region_totals": 3})
    has(query(sa.inspect(engine).get_view_definition("region_totals", SCHEMA)), ("north", 3, Decimal("38.25")))


@step("create a reflected table, fill it, read it, drop it")
def create_all() -> None:
    clone = reflect("kinds").to_metadata(sa.MetaData(schema=SCHEMA), name="clone")
    with engine.begin() as conn:
        clone.metadata.create_all(conn)
        clone.metadata.create_all(conn)  # must find the uncommitted table in the catalog
        conn.execute(clone.insert(), [KINDS, KINDS])
        eq([tuple(row) for row in conn.execute(clone.select())], [KIND_ROWS[0]] * 2)
    clone.metadata.drop_all(engine)
    eq(sa.inspect(engine).has_table("clone", SCHEMA), False)


@step("Core query with a CTE, FILTER and a window")
def core() -> None:
    o = reflect("orders").c
    spent = sa.func.sum(o.amount).filter(o.paid).label("spent")
    totals = sa.select(o.customer, spent).group_by(o.customer).having(spent > 1).cte()
    rank = sa.func.rank().over(order_by=totals.c.spent.desc()).label("place")
    with engine.connect() as conn:
        found = conn.execute(sa.select(totals, rank).order_by(rank).limit(5)).all()
    eq(found, [("bo", 100, 1), ("Zoë", 42, 2), ("ada", Decimal("30.5"), 3)])


@step("stream results under an isolation level")
def streaming() -> None:
    orders = reflect("orders")
    with engine.connect().execution_options(isolation_level="REPEATABLE READ") as conn:
        eq(conn.get_isolation_level(), "REPEATABLE READ")
        result = conn.execute(orders.select().order_by("id").execution_options(yield_per=3))
        eq([list(part) for part in result.partitions()], [ORDERS[:3], ORDERS[3:6], ORDERS[6:]])


@step("ORM unit of work, with a savepoint")
def unit_of_work() -> None:
    query("CREATE TABLE targets (id int NOT NULL, units int DEFAULT 5)")
    table = reflect("targets")

    class Target:
        def __init__(self, key: int) -> None:
            self.id = key

    orm.registry().map_imperatively(Target, table, primary_key=[table.c.id])
    with orm.Session(engine) as work, work.begin():
        first, second, third = Target(1), Target(2), Target(3)
        work.add_all([first, second, third])
        savepoint = work.begin_nested()
        work.delete(first)
        work.flush()
        savepoint.rollback()
        second.id = 20
        work.delete(third)
    eq(query("SELECT * FROM targets ORDER BY id"), [(1, 5), (20, 5)])


main(query, "orders", "kinds")
