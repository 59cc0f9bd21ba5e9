"""Installs simreal_ros with colcon or with pip."""

import re
from glob import glob
from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "simreal_ros"
MANIFEST = ElementTree.parse("package.xml")
ONLY_FROM_PIP = re.findall(r"^\w.*", Path("requirements.txt").read_text(), re.MULTILINE)
MESSAGES = ("diagnostic", "geometry", "rosgraph", "sensor", "std", "trajectory", "visualization")


def ros_wheels(prefix: str, rclpy_version: str) -> list[str]:
    """Third-party builds of the real rclpy, for machines without a ROS installation."""
    messages = [f"{prefix}-{name}-msgs" for name in MESSAGES]
    return [f"{prefix}-rclpy[fastrtps]{rclpy_version}", f"{prefix}-std-srvs", *messages]


setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    license=MANIFEST.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed", "**/*.j2", "ros/dashboard/static/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml", "requirements.txt"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/config", glob("config/*.*")),
        (f"share/{NAME}/config/rigs", glob("config/rigs/*.yaml")),
        (f"share/{NAME}/urdf", glob("urdf/*.urdf")),
        # `ros2 run` and launch_ros look for executables here. The shell looks in bin/.
        (f"lib/{NAME}", glob("scripts/*")),
    ],
    entry_points={"console_scripts": [f"simreal = {NAME}.__main__:main"]},
    install_requires=[
        "click>=8.1",
        "jinja2>=3.1",
        "jsonschema>=4.10",
        "matplotlib>=3.6",
        "numpy>=1.26",
        "opencv-python-headless>=4.7",  # before 4.7, only the contrib builds have ArUco
        "openpyxl>=3.1",
        "pyserial>=3.5",
        "PyYAML>=6",
        "scipy>=1.11",
        "tornado>=6.4",
        "xacro>=2.0",
        *ONLY_FROM_PIP,
    ],
    extras_require={
        "ros": ros_wheels("ros", ">=9.1,<10"),
        "jazzy": ros_wheels("ros-jazzy", ">=7.1,<8"),
        "dask": ["dask[distributed]"],
        "gymnasium": ["gymnasium>=1.1"],
        "onnx": ["onnxruntime>=1.17"],
        "vision": ["torch>=2.2"],
        "benchmark": ["emcee", "mujoco[sysid]", "scikit-image"],
        "test": [
            "emcee",
            "av",
            "dask[distributed]",
            "dynamixel-sdk",
            "ftservo-python-sdk",
            "gymnasium>=1.1",
            "hypothesis",
            "mcap-ros2-support",
            "onnx",
            "onnxruntime",
            "pandas",
            "playwright",
            "psutil",
            "pytest>=7.4,<9.1",  # ROS's own pytest plugins fail on 9.1
            "pytest-xdist",
        ],
        "docs": ["mkdocs>=1.6,<2", "mkdocstrings[python]"],
        "lint": [
            "import-linter",
            "mypy",
            "ruff",
            "types-jsonschema",
            "types-openpyxl",
            "types-pyserial",
            "types-PyYAML",
        ],
    },
    zip_safe=False,
)
