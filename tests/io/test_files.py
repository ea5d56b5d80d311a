import pytest

from playjax.io.files import staged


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
