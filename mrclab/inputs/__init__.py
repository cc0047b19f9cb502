"""Reading what users write: YAML with its places, schemas, units, plug-ins and settings."""
