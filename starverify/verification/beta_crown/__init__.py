"""`auto` for large networks: branch and bound on batches of subdomains, with alpha,beta-CROWN."""
