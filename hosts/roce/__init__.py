"""RoCEv2, the baseline."""
