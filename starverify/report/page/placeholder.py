"""What replaces an earlier report. It needs no library, so it works when those fail to load."""

from pathlib import Path

from starverify.formats.output_files import HTML_REPORT, revoke

_PLACEHOLDER = b"""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="generator" content="starverify">
<title>No report</title>
<p>There is no report: the command that was to replace this file has not written one.
"""


def revoke_page(path: Path) -> None:
    """An earlier report would pass for that of a command which failed or was killed."""
    revoke(path, HTML_REPORT, _PLACEHOLDER)
