from compare import compare
from support import serve


def test_random_queries_give_the_answers_of_postgresql(tmp_path, postgres):
    with serve(tmp_path / "lake", tmp_path / "cache") as tarn:
        assert list(compare(f"host=127.0.0.1 port={tarn.port} user=tarn", postgres, range(6))) == []
