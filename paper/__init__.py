"""Regenerate the tables and figures of Tran et al., "Verification of piecewise deep neural
networks: a star set approach with zonotope pre-filter"."""
