"""Headway as a libfabric provider, beside the other back ends of an MPI."""
