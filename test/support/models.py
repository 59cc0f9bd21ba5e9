"""A user's own simulator model, and its export."""

from support.commands import in_process

from simreal_ros import Calibrator, Rig

# The floor is slicker than the truth, which in Gazebo wins over whatever the box has.
SDF = """<?xml version="1.0"?>
<!-- My  world, café -->
<sdf version='1.9'><world name="w">
  <physics name="p" type="ignored"><real_time_factor>0</real_time_factor></physics>
  <plugin filename="gz-sim-physics-system" name="gz::sim::systems::Physics"/>
  <model name="ground"><static>true</static><link name="l"><collision name="c">
    <geometry><plane><normal>0 0 1</normal><size>50 50</size></plane></geometry>
    <surface><friction><ode><mu>0.1</mu></ode></friction></surface>
  </collision></link></model>
  <model name="box"><pose>0 0 0.02 0 0 0</pose><link name="body">
    <inertial><inertia><ixx>0.001</ixx><iyy>0.001</iyy><izz>0.002</izz></inertia></inertial>
    <collision name="c"><geometry><box><size>.1 .1 .04</size></box></geometry><surface/></collision>
  </link></model>
</world></sdf>
"""


def exported(folder, capsys, model, *options):
    calibrator = Calibrator(Rig.load("gym"))
    for speed, friction in ((2, 0.36), (2.5, 0.345), (3, 0.35), (2.2, 0.34), (2.8, 0.355)):
        calibrator.observe(speed, speed**2 / (2 * 9.81 * friction), launch_speed=speed)
    calibrator.estimate().save(folder / "calibration.yaml")
    in_process(capsys, "export", folder / "calibration.yaml", folder / model, *options)
    return calibrator.estimate()
