"""`tailrace run --batch`: one file, run for each row of a table."""
