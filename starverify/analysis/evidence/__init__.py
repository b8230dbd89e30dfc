"""What an assessor needs beside the verdicts: the questions in words, the files and the proofs."""
