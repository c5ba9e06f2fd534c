"""What a study tells: its status, recommendations, explanations, the report, selectors and tables."""
