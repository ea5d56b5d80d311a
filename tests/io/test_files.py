import itertools

import pytest

from playjax.errors import InputError
from playjax.io.files import read_text, read_toml, staged

WESTERN = ["é", "Zoé", "Müller", "São Tomé", "ÉTÉ", "25°", "€", "–", "d’Or", "1\xa0300", "plain"]
OTHERS = ["♂", "≥5", "Łódź", "Москва", "東京", "🐒", "═"]
TEXTS = [
    "age,total,play,id\n1,20,3,{}\n",
    "{}\tage\tplay\r\na\t1\t2\r\n",
    "age;play;site\r\n" + "1,5;3;A\r\n" * 400 + "2;1;{}\r\n",
    "age,behaviour\n" + "1,{0}\n" * 30,
    "s_p = 0.6 # {}\n",
    "s_p\n0.5\n",
    "#" * 130 + "\ns_p = 0.6 # {}\n",
    "# " + "{0}" * 60 + "\ns_p = 0.6\n",
]


@pytest.mark.parametrize(
    ("encoding", "byte_order_mark"),
    [
        ("cp1252", ""),
        *((name, mark) for name in ("utf-8", "utf-16-le", "utf-16-be") for mark in ("", "\ufeff")),
    ],
)
def test_short_files_are_read_exactly_in_each_encoding(encoding, byte_order_mark, tmp_path):
    words = WESTERN if encoding == "cp1252" else WESTERN + OTHERS
    # An even number of bytes could also be UTF-16, so try both lengths.
    for template, word, ending in itertools.product(TEXTS, words, ["", "\n"]):
        text = template.format(word) + ending
        (path := tmp_path / "text").write_bytes((byte_order_mark + text).encode(encoding))
        assert read_text(path, 10**6) == text.replace("\r\n", "\n")


def test_an_empty_file_is_empty_text(tmp_path):
    for content in (b"", "".encode("utf-8-sig"), "".encode("utf-16")):
        (path := tmp_path / "text").write_bytes(content)
        assert read_text(path, 10) == ""


def test_another_encoding_is_refused_with_the_remedy(tmp_path):
    (path := tmp_path / "text").write_bytes("age,play\n1,2\n".encode("utf-32"))
    with pytest.raises(InputError, match="save it as UTF-8"):
        read_text(path, 100)


def test_toml_from_notepad_is_read(tmp_path):
    (path := tmp_path / "a.toml").write_bytes('site\xa0= "Peña"\r\n'.encode("cp1252"))
    assert read_toml(path, "") == {"site": "Peña"}


def test_a_failed_write_leaves_the_old_files_alone(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), staged(tmp_path, ["a", "b"]) as scratch:
        (scratch / "a").write_text("new")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


def test_a_folder_in_the_way_is_refused_on_entry(tmp_path):
    (tmp_path / "b").mkdir()
    with pytest.raises(ValueError, match="b is a folder"), staged(tmp_path, ["a", "b"]):
        pytest.fail("the work began")
