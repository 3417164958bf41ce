"""Reading and writing files: versions, provenance and atomic writes."""
