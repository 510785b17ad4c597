import pytest

from langrec_spark.runtime.redaction import redacted


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("s3a://KEY:se/cr@et@bucket/path", "s3a://***@bucket/path"),
        ("https://tok3n@host/x", "https://***@host/x"),
        ("wasbs://box@account/x?sv=1&sig=abc%3D&se=2", "wasbs://box@account/x?sv=1&sig=***&se=2"),
        (
            "url=jdbc:postgresql://db:5432/a?user=me&password=pw1",
            "url=jdbc:postgresql://db:5432/a?user=me&password=***",
        ),
        ("jdbc:sqlserver://db;PWD={a;b};x=1", "jdbc:sqlserver://db;PWD=***;x=1"),
        ("jdbc:oracle:thin:me/pw2@db", "jdbc:oracle:thin:***@db"),
        ("sc://host:443/;token=dapi1", "sc://host:443/;token=***"),
        (["password=two words!", "user=me"], ["password=***", "user=me"]),
        ({"options": {"fs.s3a.secret.key": "abc", "sep": ","}}, {"options": {"fs.s3a.secret.key": "***", "sep": ","}}),
    ],
)
def test_credentials_are_masked(given, expected):
    assert redacted(given) == expected


@pytest.mark.parametrize(
    "text", ["abfss://box@account.dfs/x", "hdfs://name:8020/home/me@corp/x", "/data/day=2024-01-01", "design=1", 7]
)
def test_other_values_are_left_alone(text):
    assert redacted(text) == text
