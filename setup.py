"""The metadata is here and in package.xml, because colcon cannot read a [project] table."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "mola_lo_py"
MANIFEST = ElementTree.parse("package.xml")
ROS_INTERFACES = ["sensor-msgs", "nav-msgs", "diagnostic-msgs", "std-srvs"]
TEST_TOOLS = ["pytest", "hypothesis"]


def shared(folder: str, pattern: str) -> tuple[str, list[str]]:
    return f"share/{NAME}/{folder}", sorted(path.as_posix() for path in Path(folder).glob(pattern))


setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    license=MANIFEST.findtext("license"),
    maintainer=MANIFEST.findtext("maintainer"),
    maintainer_email=MANIFEST.find("maintainer").get("email"),
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed", "uncertainty/*.bin", "report/*.html"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        shared("launch", "*.py"),
        shared("config", "*.*"),
    ],
    # The floors admit what ROS 2 Humble comes with, so that pip leaves its NumPy alone.
    install_requires=[
        "numpy>=1.21",
        "numba>=0.57",
        "scipy>=1.8",
        "matplotlib>=3.5",
        "plotly",
        "pyyaml",
        "tqdm",
        "rosbags>=0.11.11",
        "lz4",
        "python-neo-lzf",
        "backports.zstd; python_version < '3.14'",
    ],
    extras_require={
        "ros": ["ros-rclpy[fastrtps]~=9.1.2", *(f"ros-{name}~=5.5.1" for name in ROS_INTERFACES)],
        "test": TEST_TOOLS,  # colcon picks its test runner from this one
        # Pinned, because a checker's new release finds new faults in unchanged code.
        "dev": [*TEST_TOOLS, "ruff~=0.17.8", "mypy~=2.5.0", "import-linter~=2.18.0", "types-PyYAML", "types-tqdm"],
        "rerun": ["rerun-sdk"],
        "train": ["torch"],
        "benchmark": ["kiss-icp", "small_gicp", "rko_lio"],
    },
    entry_points={
        "console_scripts": [
            f"mola-lo = {NAME}.cli.main:main",
            f"lidar_odometry = {NAME}.ros.main:main",
            f"play_bag = {NAME}.ros.player:main",
        ],
    },
    zip_safe=False,
)
