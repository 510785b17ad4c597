def statuses(printed):
    return {line.split()[1]: line.split()[0] for line in printed.out.splitlines()}


def test_a_sound_machine_passes_and_nothing_is_left_behind(langrec, tmp_path):
    found = statuses(langrec("doctor", "--output", tmp_path))
    assert found == dict.fromkeys(["driver", "java", "spark", "workers", "output"], "ok")
    assert not list(tmp_path.iterdir())


def test_a_missing_package_and_an_unwritable_output_are_both_named(langrec, tmp_path, monkeypatch):
    monkeypatch.setattr("langrec_spark.runtime.workers.LOCATED", ("no_such_package",))
    monkeypatch.setattr("langrec_spark.workflows.doctor._driver", lambda: "")
    (tmp_path / "file").touch()
    printed = langrec("doctor", "--output", tmp_path / "file", exits=1)
    assert statuses(printed)["output"] == "FAIL" and "cannot import no_such_package" in printed.out


def test_missing_java_is_named(langrec, tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    assert f"FAIL  java     JAVA_HOME is {tmp_path}" in langrec("doctor", exits=1).out
