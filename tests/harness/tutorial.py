"""The commands of the tutorial and the guides."""

import re

from . import SOURCE


def blocks(page):
    return re.findall(r"```sh\n(.*?)```", (SOURCE / "docs" / page).read_text(), re.DOTALL)


def kubectl_lines(*verbs):
    lines = "".join(blocks("kubernetes.md")).splitlines()
    return [line for line in lines if "kubectl" in line and set(verbs) & set(line.split())]
