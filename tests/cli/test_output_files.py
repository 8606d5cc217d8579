"""What writing does to the files that are there already."""

import shutil


def test_an_existing_file_keeps_its_mode_and_a_link_stays_a_link(cli, tmp_path):
    (private := tmp_path / "private.csv").touch(0o640)
    (link := tmp_path / "link.csv").symlink_to(private)
    assert cli("show", "layers", "8bit", "-o", link).code == 0
    assert link.is_symlink()
    assert private.stat().st_mode & 0o777 == 0o640
    assert private.read_text().startswith("subgraph,layer,")


def test_a_rescan_deletes_only_what_a_scan_wrote(cli, tmp_path):
    assert cli("scan", "8bit", "-o", tmp_path, "--jobs", 1).code == 0
    (kept := tmp_path / "runs/.directory").write_text("a file manager's")
    assert cli("scan", "mixed", "-o", tmp_path, "--jobs", 1).code == 0
    assert kept.exists()
    copy = shutil.copy(tmp_path / "runs/part-000000.parquet", tmp_path / "runs/mine.parquet")
    assert cli("scan", "8bit", "-o", tmp_path, "--jobs", 1).code == 2
    assert copy.exists()
