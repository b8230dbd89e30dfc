"""Check a proof of starverify against the network and the property, and trust nothing in it.

This package needs only numpy and onnx. docs/proof-format.md gives the argument. Read it in this
order: `maps`, `network`, `operators`, `onnx_reader`, `vnnlib_reader`, `question`, `subdomains`,
`proof_file`, `tree`, `counterexample`, `check`.
"""
