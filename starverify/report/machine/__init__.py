"""Results for programs: JSON, JUnit, CSV and the result file of VNN-COMP."""
