"""Aligning a cloud with a target: point covariances, voxel maps, three matchers and one solver."""
