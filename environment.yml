# Gazebo Jetty with its Python bindings. `make gazebo` creates this and installs the package in it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - gz-sim=10
  - gz-sim-python
  - gz-math-python
  - gz-msgs-python
  - gz-transport-python
  - gz-tools
  - sdformat-python
  - mesalib
