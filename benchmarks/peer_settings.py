"""The settings that each peer documents, and which of them is its most accurate on each recording."""

from benchmarks.recordings import KITTI
from benchmarks.systems import Settings

ALTERNATIVES: dict[str, dict[str, Settings]] = {
    # Its voxel is a hundredth of the range unless set, so these are the sizes for scenes of 50 and 25 m. The fixed
    # threshold is that of its config/advanced.yaml.
    "kiss-icp": {
        "default": {},
        "0.5 m voxels": {"mapping.voxel_size": 0.5},
        "0.25 m voxels": {"mapping.voxel_size": 0.25},
        "fixed threshold": {"adaptive_threshold.fixed_threshold": 0.3},
        "0.5 m voxels, fixed threshold": {"mapping.voxel_size": 0.5, "adaptive_threshold.fixed_threshold": 0.3},
        "0.25 m voxels, fixed threshold": {"mapping.voxel_size": 0.25, "adaptive_threshold.fixed_threshold": 0.3},
        "no deskew": {"data.deskew": False},
    },
    # The two odometries of its src/example/kitti_odometry.py, and their resolutions and neighbourhood.
    "small_gicp": {
        "VGICP": {},
        "VGICP, 20 neighbours": {"neighbors": 20},
        "VGICP, 0.5 m voxels": {"voxel_size": 0.5},
        "VGICP, 0.5 m voxels, 0.1 m points": {"voxel_size": 0.5, "downsampling": 0.1},
        "VGICP, 0.25 m voxels, 0.1 m points": {"voxel_size": 0.25, "downsampling": 0.1},
        "GICP, scan to scan": {"scan_to_scan": True},
    },
    # Its docs/pages/config.rst suggests smaller voxels and a single downsampling for sparse sensors and indoors,
    # and offers to turn off the accelerometer's pull on roll and pitch. A start at speed needs a wider pairing.
    "rko-lio": {
        "default": {},
        "single downsampling": {"double_downsample": False},
        "0.5 m voxels": {"voxel_size": 0.5},
        "0.5 m voxels, single downsampling": {"voxel_size": 0.5, "double_downsample": False},
        "0.25 m voxels, single downsampling": {"voxel_size": 0.25, "double_downsample": False},
        "2 m pairing": {"max_correspondence_distance": 2.0},
        "1 m pairing": {"max_correspondence_distance": 1.0},
        "no tilt cost": {"min_beta": -1},
        "0.5 m voxels, no tilt cost": {"voxel_size": 0.5, "min_beta": -1},
        "0.5 m voxels, single downsampling, no tilt cost": {
            "voxel_size": 0.5,
            "double_downsample": False,
            "min_beta": -1,
        },
    },
}

# From `--alternatives`, by ATE on KITTI and by drift in simulation. Of settings within 5 % of the most accurate, far
# less than one seed differs from the next, the fastest is taken: a slower one would only flatter our speed ratios.
BEST: dict[str, dict[str, str]] = {
    # Smaller voxels make KISS-ICP worse here. small_gicp does better scan to scan than with the voxel maps above.
    "kitti-01": {"kiss-icp": "default", "small_gicp": "GICP, scan to scan"},
    "kitti-0009": {"kiss-icp": "default", "small_gicp": "GICP, scan to scan"},
    # The car is at speed from the first scan, and with its default 0.5 m pairing RKO-LIO may never catch up.
    "kitti-0009-imu": {"rko-lio": "1 m pairing"},
    "street": {"kiss-icp": "fixed threshold", "small_gicp": "VGICP"},
    # Indoors, smaller voxels help small_gicp but not KISS-ICP.
    "warehouse": {"kiss-icp": "fixed threshold", "small_gicp": "VGICP, 0.25 m voxels, 0.1 m points"},
    "street-imu": {"rko-lio": "default"},
    "street-128-imu": {"rko-lio": "default"},
    # No setting changes much: it deskews at one rate a sweep, and this swing's rate changes within one.
    "handheld-imu": {"rko-lio": "default"},
    # Its advice for a 16-beam lidar holds.
    "legged-imu": {"rko-lio": "0.5 m voxels, single downsampling"},
}


def settings_for(peer: str, recording: str, alternative: str) -> Settings:
    settings = ALTERNATIVES[peer][alternative]
    if peer == "rko-lio":
        # Its docs allow deskewing only with point times, and initialisation only from rest. KITTI has neither.
        return {"deskew": recording not in KITTI, "initialization_phase": recording not in KITTI, **settings}
    return settings
