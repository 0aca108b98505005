"""One lane map type, its Lanelet2 reader, and routing."""
