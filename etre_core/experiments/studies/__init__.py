"""Measurements that are no runs: the speed benchmark, and the saved model of notebook 10."""
