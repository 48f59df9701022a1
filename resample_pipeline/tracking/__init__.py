"""Runs in MLflow. The only importer of it."""
