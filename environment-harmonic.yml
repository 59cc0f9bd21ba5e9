# Gazebo Harmonic, which goes with ROS 2 Jazzy. `make test-harmonic` runs the Gazebo tests on it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - gz-sim8
  - gz-sim8-python
  - gz-math7-python
  - gz-tools
  - sdformat14-python
