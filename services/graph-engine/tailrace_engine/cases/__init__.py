"""Tests for workflows: cases, run offline and without a journal, and recorded from real runs."""
