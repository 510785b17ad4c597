"""Every example in the README and the docs."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from langrec_spark import InputError, cli, current_run
from langrec_spark.params.commands import COMMANDS
from langrec_spark.params.config import read_config, settings_from
from langrec_spark.sample import write_sample
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
FILES_READ = (
    "input",
    "queries",
    "test",
    "users",
    "items",
    "model",
    "allow_items",
    "block_items",
    "exclude",
    "triplets",
)
SUBSTITUTION = re.compile(r"\$\((langrec [^()]*)\)")


def blocks(page, language):
    """Each block with the number of its first line."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(rf"^( *)```{language}\n(.*?)^\1```$", text, re.M | re.S)
    return [(text.count("\n", 0, one.start(2)) + 1, re.sub(f"(?m)^{one[1]}", "", one[2])) for one in found]


def shell_lines(page):
    lines = [line for _, block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]
    return [line for line in lines if re.search(r"(^|[ (]|bin/)(langrec|spark-submit) ", line.partition(" # ")[0])]


def commands_in(line):
    """The arguments of each of our commands in a shell line, and whether it is meant for this machine."""
    words = shlex.shlex(
        re.sub(r"\[(--[^]]*)\]", r"\1", re.sub(r"(^|\s)#.*", "", line)), posix=True, punctuation_chars=True
    )
    words.whitespace_split, words.commenters, found = True, "", []
    for command in re.split(r"\0[|&;<>]+\0", "\0".join(words)):
        argv = command.split("\0")
        is_local = not any(word == "--master" or word.startswith("SPARK_REMOTE=") for word in argv)
        while re.match(r"\w+=", argv[0]) and argv[1:]:
            argv.pop(0)
        if Path(argv[0]).name == "langrec":
            found.append((argv[1:], is_local))
        elif Path(argv[0]).name == "spark-submit":
            at, job = next((at, Path(word)) for at, word in enumerate(argv) if re.search(r"jobs/\w+\.py$", word))
            assert (ROOT / "jobs" / job.name).exists()
            found.append(([job.stem.replace("_", "-")] * (job.stem != "langrec") + argv[at + 1 :], is_local))
    return found


def parsed(argv):
    """The command's name and settings; None for --help and --version."""
    try:
        return cli.parse(argv)
    except SystemExit as done:
        assert not done.code
        return None


def pages_with(examples):
    return pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """A working folder with the files that the examples name. A page's own TOML blocks are tested apart."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(write_sample(".").events, "clicks.csv")
    write_sample("out/demo/sample")
    shutil.copytree(ROOT / "conf", "conf")
    shutil.copy("conf/nightly.toml", ".")  # As spark-submit --files does.


@pytest.fixture
def here(spark, tmp_path, monkeypatch):
    """Make tmp_path the working folder of Spark too, as it is for a script that starts Spark itself."""
    monkeypatch.chdir(tmp_path)
    hadoop = spark._jvm.org.apache.hadoop.fs
    files = hadoop.FileSystem.getLocal(spark._jsc.hadoopConfiguration())
    before = files.getWorkingDirectory()
    files.setWorkingDirectory(hadoop.Path(str(tmp_path)))
    yield
    files.setWorkingDirectory(before)


@pytest.mark.slow
@pages_with(lambda page: blocks(page, "python"))
def test_python_examples_run(page, spark, here):
    names = {"spark": spark, "__name__": "__main__"}
    for line, code in blocks(page, "python"):
        exec(compile("\n" * (line - 1) + code, page, "exec"), names)


@pages_with(lambda page: blocks(page, "py") + blocks(page, "python"))
def test_python_examples_compile(page):
    for _, code in blocks(page, "py") + blocks(page, "python"):
        compile(code, page, "exec")


@pytest.mark.parametrize(
    "text",
    [pytest.param(text, id=f"{page.name}:{line}") for page in PAGES for line, text in blocks(page, "toml")]
    + [pytest.param(path.read_text(), id=path.name) for path in sorted(ROOT.glob("conf/*.toml"))],
)
def test_configurations_are_valid(text, tmp_path):
    (path := tmp_path / "example.toml").write_text(text, encoding="utf-8")
    config = read_config(str(path))
    for name in [name for name in config if name in COMMANDS] or ["recommend"]:
        settings_from(COMMANDS[name].settings, config, [name], {"output": "out", "config": str(path)})


@pages_with(shell_lines)
def test_commands_parse(page, shop):
    Path("empty.toml").touch()
    for line in shell_lines(page):
        for command in (*SUBSTITUTION.findall(line), SUBSTITUTION.sub("empty.toml", line)):
            for argv, _ in commands_in(command):
                parsed(argv)


@pytest.mark.slow
@pages_with(shell_lines)
def test_commands_on_the_sample_run(page, shop, here, langrec):
    ran = []

    def run(line):
        """What the line's last command printed."""
        printed = "empty.toml"
        for argv, is_local in commands_in(SUBSTITUTION.sub(lambda inner: run(inner[1]), line)):
            if is_local and (command := parsed(argv)) and _needs_only_the_sample(*command):
                name, settings = command
                if name in ("show", "explain", "export"):
                    _ensure_lists(langrec, settings.output, getattr(settings, "command", settings.task))
                printed = langrec(*argv).out.strip()
                ran.append(name)
        return printed

    Path("empty.toml").touch()
    for line in shell_lines(page):
        run(line)
    if not ran:
        pytest.skip("its commands need a cluster, or data other than the sample")


def test_the_shell_reader():
    line = "A=1 spark-submit --archives a#b jobs/next_items.py --n 3 [--k '4 5'] | jq . && langrec runs x  # it's so"
    assert commands_in(line) == [(["next-items", "--n", "3", "--k", "4 5"], True), (["runs", "x"], True)]
    assert commands_in("SPARK_REMOTE=x langrec doctor") == [(["doctor"], False)]


def _needs_only_the_sample(name, settings):
    values = settings.as_dict()
    # Nothing may be read or written outside the test's folder. The nightly job takes its paths from a file.
    if name == "nightly" or any(re.search(r"://|(^|['=])(/|~|\.\.)|\$", str(value)) for value in values.values()):
        return False
    if name in ("path", "runs", "publish", "rollback", "prune"):
        return name in ("path", "runs") and os.path.exists(f"{settings.output}/records")
    lists = [pair.partition("=")[2] for pair in values.get("lists", ())] if name == "evaluate" else []
    return all(map(os.path.exists, filter(None, [*map(values.get, FILES_READ), *lists])))


def _ensure_lists(langrec, folder, command):
    """A page about results takes a run for granted."""
    try:
        current_run(folder, command)
    except InputError:
        langrec(
            command or "recommend",
            "--input",
            "events.csv" if command == "next-items" else "ratings.csv",
            "--output",
            folder,
        )
