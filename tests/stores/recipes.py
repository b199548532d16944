"""The files of contrib/stores, with other ports and directories and no other change."""

import re
import socket

from harness import SOURCE, free_port

RECIPES = SOURCE / "contrib/stores"
TCP_PORTS = (2003, 2004, 7002, 8086, 8088, 9090, 9103)
UDP_PORTS = (8089, 25826, 25827)
DIRECTORIES = r"/(?:var/lib/graphite|var/lib/influxdb|var/log/carbon|var/run|etc/carbon|etc/prometheus)/"

taken = set()


def unique_port(kind=socket.SOCK_STREAM):
    while (port := free_port(kind)) in taken:
        pass
    taken.add(port)
    return port


class Site:
    """A directory that stands in for /, and a free port for each usual one."""

    def __init__(self, root, ports=None):
        self.root = root
        self.root.mkdir(parents=True, exist_ok=True)
        self.ports = {port: unique_port() for port in TCP_PORTS}
        self.ports |= {port: unique_port(socket.SOCK_DGRAM) for port in UDP_PORTS}
        self.ports |= ports or {}

    def directory(self, path):
        (self.root / path).mkdir(parents=True, exist_ok=True)
        return self.root / path

    def text(self, recipe):
        text = re.sub(r"\b\d{4,5}\b", lambda port: str(self.ports.get(int(port[0]), port[0])),
                      (RECIPES / recipe).read_text())
        return re.sub(DIRECTORIES, lambda path: f"{self.directory(path[0][1:])}/", text)

    def install(self, recipe, directory, name=None):
        path = self.directory(directory) / (name or recipe.split("/")[-1])
        path.write_text(self.text(recipe))
        return path
