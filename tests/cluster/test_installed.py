"""Installed outside the checkout, from a wheel and from a git URL."""

import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.cluster.processes import FULL, OBEYING_MODES, environment, finished, full_only, pip
from tests.conftest import ROOT

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip(sys.executable, "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    """A repository of the files as they are now, so that uncommitted changes are tested too."""
    folder = tmp_path_factory.mktemp("repository")
    git = ["git", f"--git-dir={folder}", f"--work-tree={ROOT}", "-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run(["git", "init", "--quiet", "--bare", folder], check=True)
    for step in (["add", "--all"], ["commit", "--quiet", "--no-gpg-sign", "--message", "Test"]):
        subprocess.run([*git, *step], check=True, cwd=ROOT)
    return f"git+{folder.as_uri()}"


def installed(folder, source, own_dependencies):
    """The package's folder in a new environment, which otherwise borrows our dependencies to save the download."""
    venv.create(folder, symlinks=True)
    flags = [] if own_dependencies else ["--no-deps"]
    pip(sys.executable, "--python", folder / "bin" / "python", "install", *flags, source)
    packages = next(folder.glob("lib/*/site-packages"))
    if not own_dependencies:
        (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return packages / "langrec_spark"


def sources(package):
    files = (file for file in package.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    return {file.relative_to(package) for file in files}


def test_from_a_wheel_with_the_package_and_home_read_only(wheel, night, tmp_path):
    package = installed(tmp_path / "env", wheel, own_dependencies=FULL)
    (home := tmp_path / "home").mkdir()
    subprocess.run(["chmod", "-R", "a-w", package, home], check=True)
    env = {name: value for name, value in environment(HOME=home).items() if not name.startswith(("XDG", "NUMBA"))}
    before = set(package.rglob("*"))
    langrec = tmp_path / "env" / "bin" / "langrec"
    models = ["recommend", "next-items"] if FULL else ["recommend"]  # With no cache, every kernel is compiled anew.
    finished([*OBEYING_MODES, langrec, "nightly", *night.flags(tmp_path), "--models", *models], env, tmp_path / "log")
    night.check(tmp_path / "out", models)
    assert set(package.rglob("*")) == before and not list(home.iterdir())


def test_a_git_url_installs_every_file(git_url, tmp_path):
    package = installed(tmp_path / "env", git_url, own_dependencies=False)
    assert sources(package) == sources(ROOT / "langrec_spark")
    where = [tmp_path / "env" / "bin" / "python", "-c", "import langrec_spark.cli as cli; print(cli.__file__)"]
    assert Path(finished(where, environment(), tmp_path / "log").strip()).parent == package


@full_only
def test_from_a_git_url(git_url, night, tmp_path):
    installed(tmp_path / "env", git_url, own_dependencies=False)
    finished([tmp_path / "env" / "bin" / "langrec", "nightly", *night.flags(tmp_path)], environment(), tmp_path / "log")
    night.check(tmp_path / "out")
