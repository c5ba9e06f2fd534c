"""The workload `video`: one call, which any controller can carry."""
