"""Messages in; clean scans and IMU samples out, in time order."""
