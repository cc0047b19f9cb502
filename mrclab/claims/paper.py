"""The MRC deployment paper as a source, and how its words become thresholds.

A range that it states is the threshold, and a rate that it states is met from 95%. "No effect" is taken as within
5%, "near" and "little difference" as within 10%, "about" a share as within ten points, and "about" an amount as within
a fifth. What it measured on hardware is judged on the deployed NIC.
"""

from mrclab.claims.judging import Source

DEPLOYED, IDEAL = "deployed", "ideal"
SENDRECV_BPS = 8 * 92e9  # Fig. 15
TESTBED_BPS = 400e9  # a host's rate in Clusters C and D


def paper(place: str) -> Source:
    return Source("MRC paper", f"arXiv 2605.04333, {place}")
