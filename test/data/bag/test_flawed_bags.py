"""The model that made each flawed bag replays it to within its noise of 0.03°."""

import numpy as np
import pytest

from simreal_ros import validate


@pytest.mark.parametrize(
    ("folder", "degrees", "note"),
    [
        ("zeros", 0.04, "second publisher"),
        ("forward_effort", 0.04, "command shoulder, elbow"),
        ("forward_position", 0.04, "command shoulder, elbow"),
        ("velocity_commands", 0.04, ""),
        ("clock", 0.04, "2.400 s behind"),
        ("clock_small", 0.04, "0.060 s behind"),
        ("slider", 0.06, "at the speed scaling on /speed_scaling_state_broadcaster"),
        ("streamed", 0.1, "from the measured state"),
    ],
)
def test_the_true_model_reproduces_the_bag(faults, folder, degrees, note):
    result = validate(faults / folder / "true.xml", faults / folder / "bag")
    assert np.degrees(result.error["joints"]) < degrees
    assert note in " ".join(result.notes)
