"""The IMU: its readings, their integration, and what they say about the vertical."""

STANDARD_GRAVITY = 9.80665
