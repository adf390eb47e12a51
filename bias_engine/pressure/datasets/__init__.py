"""The pressure test's data: our own scenarios, a user's, and the released FairStress files."""
