"""The pages of the manual, and their blocks of code."""

import re

from support import paths

FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page):
    """Each (language, text) of a page, which is named from the top of the source."""
    return FENCED.findall((paths.SOURCE / page).read_text())


def prose(page):
    return FENCED.sub("", (paths.SOURCE / page).read_text())
