"""Seeded random tables and queries whose answers do not depend on a plan or on the order of rows."""

import itertools
import random
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")

INT, NUM, TEXT, DATE, BOOL = "bigint", "numeric(20,2)", "text", "date", "boolean"
KINDS = [INT, INT, INT, NUM, TEXT, DATE, BOOL]

# Few values, so that joins match and groups merge. Some are far apart or long, to leave the engine's fast paths.
LITERALS = {
    INT: ["0", "1", "2", "3", "4", "7", "(-2)", "40000"],
    NUM: ["0.00", "1.00", "2.50", "(-0.75)", "3.00", "1234.56"],
    TEXT: ["''", "'a'", "'b'", "'ab'", "'größe'", "'a string too long to be inline'", "'a string too long, again'"],
    DATE: ["date '2024-02-28'", "date '2024-02-29'", "date '2024-03-01'", "date '1969-12-31'"],
    BOOL: ["true", "false"],
}
TABLES = {
    "t1": {"a": "int", "b": "int", "c": "numeric(9,2)", "s": "text", "d": "date"},
    "t2": {"a": "bigint", "b": "smallint", "s": "varchar(40)", "f": "boolean"},
    "t3": {"a": "int", "c": "numeric(20,2)", "d": "date"},
}
COMPARISONS = ["=", "=", "<>", "<", "<=", ">", ">="]


def kind_of(declared: str) -> str:
    return next(
        (kind for word, kind in [("int", INT), ("numeric", NUM), ("varchar", TEXT)] if word in declared), declared
    )


class Column(NamedTuple):
    sql: str
    kind: str


Scope = list[Column]


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.aliases = itertools.count(1)

    def pick(self, options: Sequence[T]) -> T:
        return self.random.choice(options)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def either(self, *makers: Callable[[], str]) -> str:
        return self.pick(makers)()

    def tables(self) -> list[str]:
        """Statements that create and fill the tables, each in a few files."""
        statements = []
        for name, columns in TABLES.items():
            statements.append(f"CREATE TABLE {name} ({', '.join(f'{c} {t}' for c, t in columns.items())})")
            for _ in range(self.pick([0, 1, 2, 2, 2, 3, 3, 3, 3, 4])):
                nulls = self.pick([0, 0.2])
                rows = [self.row(list(columns.values()), nulls) for _ in range(self.random.randint(1, 5))]
                statements.append(f"INSERT INTO {name} VALUES {', '.join(rows)}")
        return statements

    def row(self, declared: list[str], nulls: float) -> str:
        def value(of: str) -> str:
            literals = LITERALS[kind_of(of)]
            return "NULL" if self.chance(nulls) else self.pick(literals[:-1] if of == "smallint" else literals)

        return f"({', '.join(map(value, declared))})"

    def statement(self) -> tuple[str, bool]:
        """A query, and whether the order of its rows is part of its answer."""
        self.aliases = itertools.count(1)
        kinds = [self.pick(KINDS) for _ in range(self.random.randint(1, 3))]
        query = self.query(kinds, [], self.random.randint(1, 3))
        return (
            (f"({query}){self.order(len(kinds))}", True)
            if self.chance(0.3) and "LIMIT" not in query
            else (query, False)
        )

    def order(self, width: int) -> str:
        positions = self.random.sample(range(1, width + 1), width)
        return " ORDER BY " + ", ".join(f"{position}{self.direction()}" for position in positions)

    def direction(self) -> str:
        return self.pick(["", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"])

    def query(self, kinds: list[str], outer: Scope, depth: int) -> str:
        """A query with columns of these kinds, which may refer to the `outer` columns."""
        if depth > 0 and self.chance(0.12):
            operator = self.pick(["UNION", "INTERSECT", "EXCEPT"]) + self.pick(["", " ALL"])
            query = f"({self.query(kinds, outer, depth - 1)}) {operator} ({self.query(kinds, outer, depth - 1)})"
        else:
            query = self.select(kinds, outer, depth)
        if self.chance(0.12):
            query += f"{self.order(len(kinds))} LIMIT {self.random.randint(0, 5)}{self.pick(['', ' OFFSET 1'])}"
        return query

    def select(self, kinds: list[str], outer: Scope, depth: int) -> str:
        source, own = self.source(outer, depth, self.pick([0, 0, 0, 1, 1, 2]))
        clauses = f"FROM {source}"
        scope = own * 2 + outer
        if self.chance(0.6):
            clauses += f" WHERE {self.correlation(own, outer)}{self.condition(scope, depth)}"
        if self.chance(0.3):
            keys = list(dict.fromkeys(self.pick(own) for _ in range(self.random.randint(0, 3))))
            clauses += self.grouping(keys)
            scope = keys + [Column(self.aggregate(kind, own, ""), kind) for kind in [*kinds, INT]]
            if self.chance(0.3):
                clauses += f" HAVING {self.condition(scope, 0)}"
            items = [self.value(kind, scope, 0) for kind in kinds]
        else:
            items = [self.value(kind, scope, depth) for kind in kinds]
            if self.chance(0.15):
                items[0] = self.window(kinds[0], own)
        return f"SELECT {'DISTINCT ' if self.chance(0.1) else ''}{', '.join(items)} {clauses}"

    def grouping(self, keys: Scope) -> str:
        names = ", ".join(key.sql for key in keys)
        if not keys or self.chance(0.75):
            return f" GROUP BY {names or '()'}"
        return " GROUP BY " + self.pick([f"ROLLUP ({names})", f"CUBE ({names})", f"GROUPING SETS ({names}, ())"])

    def source(self, outer: Scope, depth: int, joins: int) -> tuple[str, Scope]:
        sql, own = self.relation(outer, depth)
        for _ in range(joins):
            kind = self.pick(["JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"])
            is_lateral = depth > 0 and kind in ("JOIN", "LEFT JOIN") and self.chance(0.2)
            right, columns = self.derived(own + outer, depth) if is_lateral else self.relation(outer, depth)
            # PostgreSQL runs a full join only on an equality.
            on = self.equality(own, columns) if kind == "FULL JOIN" or self.chance(0.8) else ""
            if kind != "FULL JOIN" and (not on or self.chance(0.3)):
                on += f"{' AND ' if on else ''}{self.condition(own + columns, 0)}"
            sql += f" {kind} {'LATERAL ' if is_lateral else ''}{right} ON {on or 'true'}"
            own = own + columns
        return sql, own

    def relation(self, outer: Scope, depth: int) -> tuple[str, Scope]:
        if depth > 0 and self.chance(0.25):
            return self.derived(outer, depth)
        alias, table = f"r{next(self.aliases)}", self.pick(list(TABLES))
        return f"{table} {alias}", [Column(f"{alias}.{c}", kind_of(of)) for c, of in TABLES[table].items()]

    def derived(self, outer: Scope, depth: int) -> tuple[str, Scope]:
        alias, kinds = f"r{next(self.aliases)}", [INT, *(self.pick(KINDS) for _ in range(self.random.randint(0, 2)))]
        names = [f"c{index}" for index in range(len(kinds))]
        columns = [Column(f"{alias}.{name}", kind) for name, kind in zip(names, kinds, strict=True)]
        return f"({self.query(kinds, outer, depth - 1)}) {alias} ({', '.join(names)})", columns

    def equality(self, left: Scope, right: Scope) -> str:
        pairs = [f"{a.sql} = {b.sql}" for a in left for b in right if a.kind == b.kind]
        return " AND ".join(self.pick(pairs) for _ in range(self.pick([1, 1, 1, 2]))) if pairs else ""

    def correlation(self, own: Scope, outer: Scope) -> str:
        equality = self.equality(own, outer) if self.chance(0.6) else ""
        return equality and f"{equality} AND "

    def aggregate(self, kind: str, own: Scope, over: str) -> str:
        """A call whose argument reads a column of its own query, so that it belongs to that query."""
        anchor = self.pick(own)
        columns = [column.sql for column in own if column.kind == kind]
        argument = self.pick(columns) if columns else f"CASE WHEN {anchor.sql} IS NULL THEN {self.literal(kind)} END"
        distinct = "DISTINCT " if not over and self.chance(0.2) else ""
        calls = {
            INT: ["count(*)", f"count({distinct}{anchor.sql})", f"sum({distinct}{argument})", f"max({argument})"],
            NUM: [f"sum({distinct}{argument})", f"avg({distinct}{argument})", f"min({argument})"],
            BOOL: [f"bool_and({argument})", f"bool_or({argument})"],
        }.get(kind, [f"min({argument})", f"max({argument})"])
        if kind == TEXT and not over:
            calls.append(f"string_agg({argument}, ',' ORDER BY {argument}{self.direction()})")
        only = f" FILTER (WHERE {self.condition(own, 0)})" if self.chance(0.15) else ""
        return f"({self.pick(calls)}{only}{over})::{kind}"

    def window(self, kind: str, own: Scope) -> str:
        partition = f"PARTITION BY {self.pick(own).sql} " if self.chance(0.6) else ""
        mode, key = self.pick(["ROWS", "RANGE", "GROUPS"]), self.pick([c for c in own if c.kind == INT])
        # Whatever counts rows sorts by every column, so that rows which tie are alike.
        keys = self.random.sample(own, len(own)) if mode == "ROWS" else [key]
        window = f"{partition}ORDER BY {', '.join(column.sql + self.direction() for column in keys)}"
        bounds = ["UNBOUNDED PRECEDING", "2 PRECEDING", "CURRENT ROW", "1 FOLLOWING", "UNBOUNDED FOLLOWING"]
        start = self.random.randrange(4)
        exclusion = self.pick(["", "", "", " EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES"])
        over = f" OVER ({window} {mode} BETWEEN {bounds[start]} AND {self.pick(bounds[max(start, 1) :])}{exclusion})"
        calls = ["rank()", "dense_rank()"] if kind == INT else []
        if mode == "ROWS":
            value = f"({self.value(kind, own, 0)})::{kind}"
            calls += [f"lag({value})", f"lead({value}, 2)", f"first_value({value})", f"nth_value({value}, 2)"]
            calls += ["row_number()", "ntile(3)"] if kind == INT else []
        return self.pick(calls) + over if calls and self.chance(0.5) else self.aggregate(kind, own, over)

    def literal(self, kind: str) -> str:
        return f"NULL::{kind}" if self.chance(0.05) else self.pick(LITERALS[kind]) + "::text" * (kind == TEXT)

    def value(self, kind: str, scope: Scope, depth: int, size: int = 2) -> str:
        """An expression that cannot fail. Subqueries nest `depth` deep in it, and operators `size` deep."""
        columns = [column.sql for column in scope if column.kind == kind]
        if size == 0 or self.chance(0.6):
            return self.pick(columns) if columns and self.chance(0.85) else self.literal(kind)
        if kind == BOOL:
            return self.condition(scope, depth, size - 1)
        if depth > 0 and self.chance(0.35):
            return (
                f"(SELECT * FROM ({self.query([kind], scope, depth - 1)}) one ORDER BY 1 LIMIT 1)"
                if self.chance(0.3)
                else self.total(kind, scope, depth)
            )

        def part(of: str = kind) -> str:
            return self.value(of, scope, depth, size - 1)

        own = {
            INT: lambda: self.either(
                lambda: f"({part()}::bigint {self.pick('+-')} {part()})",
                lambda: f"({part()} {self.pick('/%')} nullif({part()}, 0))",
                lambda: f"length({part(TEXT)})",
            ),
            NUM: lambda: self.either(lambda: f"({part()} {self.pick('+-')} {part()})", lambda: f"({part()} * 3)"),
            TEXT: lambda: self.either(lambda: f"({part()} || {part()})", lambda: f"substr({part()}, 2, 14)"),
            DATE: lambda: f"({part()} + 1)",
        }[kind]
        return self.either(
            own,
            own,
            lambda: f"coalesce({part()}, {part()})",
            lambda: f"nullif({part()}, {part()})",
            lambda: f"CASE WHEN {self.condition(scope, depth, size - 1)} THEN {part()} ELSE {part()} END",
        )

    def total(self, kind: str, outer: Scope, depth: int) -> str:
        source, own = self.source(outer, depth - 1, 0)
        where = f"{self.correlation(own, outer)}{self.condition(own + outer, depth - 1)}"
        return f"(SELECT {self.aggregate(kind, own, '')} FROM {source} WHERE {where})"

    def condition(self, scope: Scope, depth: int, size: int = 2) -> str:
        kind = self.pick(scope).kind if scope else INT

        def operand(of: str = kind) -> str:
            return self.value(of, scope, depth, min(size, 1))

        def term() -> str:
            return self.condition(scope, depth, size - 1)

        def subquery(*kinds: str) -> str:
            return f"({self.query(list(kinds), scope, depth - 1)})"

        negation = self.pick(["", "NOT "])
        if size > 0 and self.chance(0.35):
            return f"({self.pick(['', '', 'NOT '])}({term()} {self.pick(['AND', 'OR'])} {term()}))"
        if depth > 0 and self.chance(0.4):
            return self.either(
                lambda: f"({negation}EXISTS {subquery(INT)})",
                lambda: f"({operand()} {negation}IN {subquery(kind)})",
                lambda: f"(({operand()}, {operand(INT)}) {negation}IN {subquery(kind, INT)})",
                lambda: f"({operand()} {self.pick(COMPARISONS)} {self.pick(['ANY', 'ALL'])} {subquery(kind)})",
            )
        return self.either(
            lambda: f"({operand()} {self.pick(COMPARISONS)} {operand()})",
            lambda: f"({operand()} {self.pick(COMPARISONS)} {self.literal(kind)})",
            lambda: f"({operand()} IS {negation}NULL)",
            lambda: f"({operand()} IS {negation}DISTINCT FROM {operand()})",
            lambda: f"({operand()} {negation}IN ({self.literal(kind)}, {self.literal(kind)}))",
            lambda: f"({operand()} {negation}BETWEEN {self.literal(kind)} AND {self.literal(kind)})",
            lambda: f"({operand(TEXT)} {negation}LIKE '{self.pick(['a%', '%o%n%', '_', '%e'])}')",
        )
