"""Imports go rightwards only, and the quick commands load neither Spark nor numba."""

import ast
import subprocess
import sys

import pytest

import langrec_spark
from langrec_spark.params.commands import COMMANDS
from langrec_spark.sample import write_sample
from tests.conftest import ROOT

LAYERS = [
    {"jobs", "__main__", "demo", "ml"},
    {"cli", "api"},
    {"workflows"},
    {"models", "evaluation", "runtime"},
    {"kernels", "tables", "params"},
    {"errors", "machine", "sample"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
MODELS = [("models", "ratings"), ("models", "sequences")]


def wrong_imports(place, source):
    """`place` is a file's path within the package, in parts."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.level:
            yield "a relative import"
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                package, *target = name.split(".")
                if package != "langrec_spark" or target[:1] in ([], ["__version__"]):
                    continue
                crosses = {place[:2], tuple(target[:2])} == set(MODELS)
                if crosses or (target[0] != place[0] and DEPTH.get(target[0], -1) <= DEPTH[place[0]]):
                    yield name


def test_imports_go_rightwards():
    files = {path: path.relative_to(ROOT / "langrec_spark") for path in (ROOT / "langrec_spark").rglob("*.py")}
    files |= {path: path.relative_to(ROOT) for path in (ROOT / "jobs").glob("*.py")}
    del files[ROOT / "langrec_spark" / "__init__.py"]
    wrong = {
        str(place): names
        for path, place in files.items()
        if (names := list(wrong_imports(place.with_suffix("").parts, path.read_text())))
    }
    assert len(files) > 50 and not wrong


@pytest.mark.parametrize(
    ("place", "source"),
    [
        (("kernels", "rm2"), "from langrec_spark.models import blocks"),
        (("models", "blocks"), "def late():\n    import langrec_spark.runtime.session"),
        (("models", "ratings", "model"), "from langrec_spark.models import sequences"),
        (("runtime", "runs"), "from langrec_spark import fit_ratings"),
    ],
)
def test_a_wrong_import_is_found(place, source):
    assert list(wrong_imports(place, source))


def test_every_public_name_loads_and_is_known_to_type_checkers():
    tree = ast.parse((ROOT / "langrec_spark" / "__init__.py").read_text())
    typed = next(node for node in tree.body if isinstance(node, ast.If)).body
    assert sorted(alias.name for node in typed for alias in node.names) == sorted(langrec_spark.__all__)
    assert [getattr(langrec_spark, name).__name__ for name in langrec_spark.__all__] == langrec_spark.__all__


def heavy_imports(*commands):
    script = f"""
import contextlib, sys
from langrec_spark import cli
for argv in {[list(map(str, argv)) for argv in commands]!r}:
    with contextlib.suppress(SystemExit):
        assert cli.main(argv) == 0, argv
print(sorted({{"pyspark", "numba"}} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    return ast.literal_eval(done.stdout.splitlines()[-1])


def test_help_is_light():
    assert heavy_imports(["--help"], *([name, "--help"] for name in COMMANDS)) == []


def test_looking_at_a_run_is_light(langrec, tmp_path):
    sample, out = write_sample(tmp_path / "data", users=12, sessions=1), tmp_path / "out"
    langrec("recommend", "--input", sample.ratings, "--output", out)
    assert heavy_imports(["path", out, "recommendations"], ["runs", out], ["show", out, "--items", sample.items]) == []
