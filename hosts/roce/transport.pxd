from mrclab.hosts cimport wire
