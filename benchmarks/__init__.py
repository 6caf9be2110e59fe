"""This odometry beside KISS-ICP, small_gicp and RKO-LIO. Run `python -m benchmarks --help` in the checkout."""
