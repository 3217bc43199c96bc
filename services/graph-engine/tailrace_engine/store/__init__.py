"""What the engine keeps: one module for each subject, on one schema."""
