"""The part of a run that has no clock, socket or task: journal entries go in, events and things to do come out."""
