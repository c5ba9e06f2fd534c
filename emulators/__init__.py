"""How a scenario is measured. Nothing here knows of labels or models."""
