"""Recordings in; trajectories and summaries out."""
