"""Run random queries on PostgreSQL and on Tarn, with and without its shortcuts, and report every difference."""

import argparse
import sys
import uuid
from collections.abc import Iterator

import psycopg
from generator import Generator

QUERIES_PER_SEED = 250
MODES = {
    "as it is": "RESET tarn.disable; RESET tarn.cache; RESET tarn.query_memory",
    "without the optimizer": "SET tarn.disable = 'all'",
    "without the cache, in tiny batches": "SET tarn.disable = 'full_batches'; SET tarn.cache = off",
    "spilling everything": "RESET tarn.disable; SET tarn.query_memory = '1kB'",
}

Connection = psycopg.Connection[tuple[object, ...]]


def answer(connection: Connection, sql: str, is_ordered: bool) -> str:
    """The result's types and text, or the error."""
    try:
        result = connection.execute(sql.encode()).pgresult
    except psycopg.Error as error:
        if error.sqlstate is None:
            raise
        return f"{error.sqlstate}: {error}"
    assert result is not None
    columns = range(result.nfields)
    rows = [repr([result.get_value(row, column) for column in columns]) for row in range(result.ntuples)]
    return f"{[result.ftype(column) for column in columns]} {' '.join(rows if is_ordered else sorted(rows))}"


def differences(tarn: Connection, postgres: Connection, seed: int) -> Iterator[str]:
    """Makes one seed's tables in a schema of their own, and runs its queries."""
    generator, schema = Generator(seed), f"random_{uuid.uuid4().hex}"
    tables = generator.tables()
    for connection in (tarn, postgres):
        for statement in [f"CREATE SCHEMA {schema}", f"SET search_path = {schema}", *tables]:
            connection.execute(statement.encode())
    queries = [generator.statement() for _ in range(QUERIES_PER_SEED)]
    expected = {query: answer(postgres, *query) for query in queries}
    for mode, settings in MODES.items():
        tarn.execute(settings.encode())
        for query, wanted in list(expected.items()):
            if (got := answer(tarn, *query)) != wanted:
                del expected[query]
                yield f"seed {seed}, {mode}: {query[0]}\n  PostgreSQL: {wanted[:500]}\n  Tarn:       {got[:500]}"
    for connection in (tarn, postgres):
        connection.execute(f"DROP SCHEMA {schema} CASCADE".encode())


def compare(tarn_url: str, postgres_url: str, seeds: range) -> Iterator[str]:
    with (
        psycopg.connect(tarn_url, autocommit=True, prepare_threshold=None) as tarn,
        psycopg.connect(postgres_url, autocommit=True, prepare_threshold=None, options="-c jit=off") as postgres,
    ):
        for seed in seeds:
            yield from differences(tarn, postgres, seed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tarn", required=True, help="a connection string")
    parser.add_argument("--postgres", required=True, help="a connection string for a database with the C collation")
    parser.add_argument("--queries", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0, help=f"the first; each gives {QUERIES_PER_SEED} queries")
    args = parser.parse_args()
    seeds = range(args.seed, args.seed + max(args.queries // QUERIES_PER_SEED, 1))
    failed = 0
    for difference in compare(args.tarn, args.postgres, seeds):
        failed += 1
        print(difference, flush=True)
    print(f"{len(seeds) * QUERIES_PER_SEED - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
