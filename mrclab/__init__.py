"""mrclab: a testbed and teaching lab for MRC."""
