"""The live page of a running lab."""
