"""The four reachability methods that the paper compares.

Tran et al., "Verification of piecewise deep neural networks: a star set approach with zonotope
pre-filter". Its Algorithm 3.1 is for ReLU, 4.2 for satlin, 4.3 for satlins and 4.4 for leaky ReLU.
Here they are one algorithm, over an activation's breakpoints and slopes.
"""
