"""Fast DDS's type lookup, whose race can crash a node, is off unless the user has a profile."""

from pathlib import Path

import psutil
import pytest
from support.commands import node_command

from simreal_ros.ros.support import process, topics

OWN_PROFILE = """<profiles xmlns="http://www.eprosima.com">
  <participant profile_name="lab" is_default_profile="true"><rtps/></participant>
</profiles>"""


@pytest.mark.parametrize("variable", [None, process.PROFILE, process.FORMER_PROFILE])
def test_types_are_looked_up_only_under_a_users_own_profile(
    probe, spawn, monkeypatch, tmp_path, variable
):
    monkeypatch.delenv(process.PROFILE, raising=False)
    monkeypatch.delenv(process.FORMER_PROFILE, raising=False)
    if variable:
        (tmp_path / "lab.xml").write_text(OWN_PROFILE)
        monkeypatch.setenv(variable, str(tmp_path / "lab.xml"))
    node = spawn(node_command("calibrator"))
    frictions = probe.collect(topics.FRICTION)
    assert probe.wait(lambda: frictions)[0].data == pytest.approx(0.25)

    threads = [name.read_text() for name in Path(f"/proc/{node.pid}/task").glob("*/comm")]
    libraries = [library.path for library in psutil.Process(node.pid).memory_maps()]
    has_the_service = any("libfastdds.so" in path for path in libraries)  # Jazzy's has another name
    assert ("dds.tls.replies\n" in threads) == (has_the_service and variable is not None)
