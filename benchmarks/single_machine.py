"""Peers without Spark, and our neighbour kernel alone: python -m benchmarks.single_machine JOB INPUT [OUTPUT]."""

import sys
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, diags

K = 50
_KERNEL_QUERIES = 0.25  # Of the users of a large input; time is linear in them.


def matrix_of(path: str) -> csr_matrix:
    rows = pd.read_csv(path) if path.endswith(".csv") else pd.read_parquet(path)
    return csr_matrix((rows["rating"].to_numpy(np.float32), (rows["user"], rows["item"])))


def user_knn(ratings: csr_matrix) -> csr_matrix:
    import similaripy

    neighbours = similaripy.cosine(ratings, k=K, verbose=False, format_output="csr")
    return similaripy.dot_product(neighbours, ratings, k=10, filter_cols=ratings, verbose=False, format_output="csr")


def implicit_als(ratings: csr_matrix) -> csr_matrix:
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(64, iterations=10, random_state=0, use_gpu=False)
        model.fit(ratings, show_progress=False)
    items, scores = model.recommend(np.arange(ratings.shape[0]), ratings)
    return csr_matrix((scores.ravel(), items.ravel(), np.arange(0, items.size + 1, 10)), ratings.shape)


def kernel_seconds(path: str) -> dict[str, float]:
    """Cosine neighbours on one thread each, after compilation."""
    import similaripy
    from sparse_dot_topn import sp_matmul_topn

    from langrec_spark.kernels import sparse
    from langrec_spark.kernels.neighbours import nearest

    ratings = matrix_of(path)
    ratings = ratings[ratings.getnnz(axis=1) > 0]  # similaripy fails on a matrix that ends in an empty row.
    asked = np.arange(0, ratings.shape[0], round(1 / _KERNEL_QUERIES) if ratings.nnz > 2e6 else 1, dtype=np.int32)
    starts, values = ratings.indptr.astype(np.int64), ratings.data.astype(np.float64)
    profiles = sparse.Sparse(np.arange(ratings.shape[0], dtype=np.int32), starts, ratings.indices, values)
    totals = np.ones(ratings.shape[1])

    def by_sparse_dot_topn() -> None:
        unit = diags(1 / np.sqrt(np.maximum(ratings.power(2).sum(axis=1).A1, 1e-9))) @ ratings
        sp_matmul_topn(unit[asked], unit.T.tocsr(), K + 1, sort=True)

    nearest("cosine", 0, sparse.rows_for(profiles, asked[::50]), profiles, totals, K)
    searches: dict[str, Callable[[], object]] = {
        "langrec": lambda: nearest("cosine", 0, sparse.rows_for(profiles, asked), profiles, totals, K),
        "similaripy": lambda: similaripy.cosine(ratings[asked], ratings.T, k=K + 1, num_threads=1, verbose=False),
        "sparse_dot_topn": by_sparse_dot_topn,
    }
    seconds = {}
    for name, search in searches.items():
        began = time.perf_counter()
        search()
        seconds[name] = time.perf_counter() - began
    return seconds


if __name__ == "__main__":
    job, source, output = sys.argv[1:]
    lists = {"user-knn": user_knn, "als": implicit_als}[job](matrix_of(source)).tocoo()
    pd.DataFrame({"user": lists.row, "item": lists.col, "score": lists.data}).to_parquet(output)
