"""The compiled time stepping. It knows devices only as rows of one array."""
