"""What the machine has."""

from harness.jobs import machine


def test_a_containers_memory_limit_counts(tmp_path):
    (tmp_path / "memory.max").write_text(f"{2**30}\n")
    (tmp_path / "memory.stat").write_text(f"anon {7 * 2**27}\nfile {2**26}\n")
    assert machine.free_gigabytes(tmp_path) == 0.125
    assert machine.total_gigabytes(tmp_path) == 1
