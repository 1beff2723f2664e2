"""Measurements that are no runs: the speed benchmark of notebook 08, and the timelines of notebook 10."""
