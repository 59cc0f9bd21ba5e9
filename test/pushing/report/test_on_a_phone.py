from support import phone
from support.commands import in_process


def test_a_runs_report_can_be_read_on_a_phone(tmp_path, capsys):
    rows = [
        f"episode_{n},{1 + n / 20},{2.6 + n / 16},{1 + n / 20 + n % 3 * 0.11},{-0.04 * (n % 4)}"
        for n in range(14)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["trial,target,speed,distance,sideways", *rows]))
    report = tmp_path / "report.html"
    in_process(capsys, "report", tmp_path / "t.csv", "--out", report)
    assert "The lane from above" in report.read_text()
    assert phone.faults(report) == []
