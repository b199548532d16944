"""Stand-ins for a BMC: a Redfish server on loopback, and what QEMU's IPMI interface talks to."""

import base64
import http.server
import json
import socket
import ssl
import threading
import time
from contextlib import suppress

from .cluster import make_certificate

PASSWORD = "correct horse:7"
CHASSIS = "/redfish/v1/Chassis"


def link(path):
    return {"@odata.id": path}


def chassis(id, type="RackMount", reading=..., controls=None, inside=None, systems=1):
    """The resources of one chassis. `reading` is the new generation's, and `controls` the old one's."""
    path = f"{CHASSIS}/{id}"
    links = {"ComputerSystems": [link(f"/redfish/v1/Systems/{n}") for n in range(systems)]}
    own = {**link(path), "Id": id, "ChassisType": type, "Links": links}
    resources = {path: own}
    if inside:
        links["ContainedBy"] = link(f"{CHASSIS}/{inside}")
    if reading is not ...:
        own["EnvironmentMetrics"] = link(f"{path}/EnvironmentMetrics")
        resources[f"{path}/EnvironmentMetrics"] = {"PowerWatts": {"Reading": reading}}
    if controls is not None:
        own["Power"] = link(f"{path}/Power")
        resources[f"{path}/Power"] = {"PowerControl": controls}
    return resources


def consumed(watts, **more):
    return {"PowerConsumedWatts": watts, **more}


def with_sensors(resources, **watts):
    """Sensors as NVIDIA's DGX H100 and Cray's EX have them, in the dumps of libredfish and Cray's emulator."""
    path = next(iter(resources))
    resources[path]["Sensors"] = link(f"{path}/Sensors")
    resources[f"{path}/Sensors"] = {"Members": [link(f"{path}/Sensors/{id}") for id in watts]}
    for id, reading in watts.items():
        kind = {"ReadingType": "Power", "ReadingUnits": "W", "PhysicalContext": "VoltageRegulator"}
        resources[f"{path}/Sensors/{id}"] = {"Id": id, "Reading": reading, **kind}
    return resources


def with_supplies(resources, *watts, **more):
    """As in the DMTF's schemas PowerSupply and PowerSupplyMetrics. A text in place of watts is the supply's state."""
    path = next(iter(resources))
    supplies = f"{path}/PowerSubsystem/PowerSupplies"
    resources[path]["PowerSubsystem"] = link(f"{path}/PowerSubsystem")
    resources[f"{path}/PowerSubsystem"] = {"PowerSupplies": link(supplies)}
    resources[supplies] = {"Members": [link(f"{supplies}/{n}") for n in range(len(watts))]}
    for n, reading in enumerate(watts):
        supply = resources[f"{supplies}/{n}"] = {"Status": {"State": reading}, **more}
        if not isinstance(reading, str):
            supply.update(Status={"State": "Enabled"}, Metrics=link(f"{supplies}/{n}/Metrics"))
            resources[f"{supplies}/{n}/Metrics"] = {"InputPowerWatts": {"Reading": reading}}
    return resources


def with_power(resources, **members):
    """Adds to the Power resource. The Oem fields are those that idrac_exporter's model.go declares."""
    resources[f"{next(iter(resources))}/Power"].update(members)
    return resources


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        is_known = self.headers["Authorization"] == "Basic " + base64.b64encode(f"meter:{PASSWORD}".encode()).decode()
        server.requests.append((time.monotonic(), self.path, is_known))
        resource = server.resources.get(self.path)
        with suppress(OSError):
            if not is_known and self.path.rstrip("/") != "/redfish/v1":
                self.answer(status=401)
            elif callable(resource):
                resource(self)
            else:
                self.answer(json.dumps(resource).encode(), 200 if resource else 404)

    def answer(self, body=b"", status=200, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Redfish(http.server.ThreadingHTTPServer):
    """A resource is its JSON, or a function that is given the request's handler."""

    def __init__(self, directory):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.resources, self.is_over = [], {}, threading.Event()
        self.url = f"https://127.0.0.1:{self.server_port}"
        certificate, key = make_certificate(directory, f"bmc{self.server_port}")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.password_file = directory / "password"
        self.password_file.write_text(PASSWORD + "\n")
        self.options = {
            "RedfishURL": self.url,
            "RedfishUser": "meter",
            "RedfishPasswordFile": self.password_file,
            "RedfishCAFile": certificate,
        }
        self.flags = [f"--redfish-url={self.url}", "--redfish-user=meter", f"--redfish-ca-file={certificate}"]
        self.flags.append(f"--redfish-password-file={self.password_file}")
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()

    def offer(self, *all_chassis):
        members = [link(next(iter(resources))) for resources in all_chassis]
        offered = {path: resource for resources in all_chassis for path, resource in resources.items()}
        self.resources = {"/redfish/v1": {"Chassis": link(CHASSIS)}, CHASSIS: {"Members": members}, **offered}
        return self

    def close(self):
        self.is_over.set()
        self.shutdown()
        self.server_close()


class Ipmi:
    """Speaks the protocol of QEMU's ipmi-bmc-extern. `watts` may be a completion code as bytes, or None for silence."""

    END, END_OF_COMMAND, ESCAPE = 0xA0, 0xA1, 0xAA

    def __init__(self, path):
        self.watts, self.asked = 231, []
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(path))
        self.listener.listen()
        self.qemu = ["-chardev", f"socket,id=bmc,path={path},reconnect=10"]
        self.qemu += ["-device", "ipmi-bmc-extern,id=b,chardev=bmc", "-device", "isa-ipmi-kcs,bmc=b"]
        threading.Thread(target=self._serve, daemon=True).start()

    def _answer(self, function, command, data):
        if (function, command) == (6, 1):
            return bytes([0, 0x20, 1, 1, 0, 2, 0, 0, 0, 0, 1, 0])
        if (function, command, data) != (0x2C, 2, b"\xdc\x01\0\0"):
            return b"\xc1"
        self.asked.append(time.monotonic())
        if not isinstance(self.watts, int):
            return self.watts
        figures = b"".join(watts.to_bytes(2, "little") for watts in (self.watts, 90, 700, 333))
        return b"\0\xdc" + figures + bytes(4) + (1000).to_bytes(4, "little") + b"\x40"

    def _serve(self):
        with suppress(OSError), self.listener, self.listener.accept()[0] as connection:
            frame, is_escaped = bytearray(), False
            while byte := connection.recv(1):
                if byte[0] == self.END and (answer := self._answer(frame[1] >> 2, frame[2], bytes(frame[3:-1]))):
                    connection.sendall(self._frame(bytes([frame[0], frame[1] | 4, frame[2]]) + answer))
                if byte[0] in (self.END, self.END_OF_COMMAND):
                    frame.clear()
                elif byte[0] != self.ESCAPE:
                    frame.append(byte[0] & ~0x10 if is_escaped else byte[0])
                is_escaped = byte[0] == self.ESCAPE

    def _frame(self, reply):
        special = (self.END, self.END_OF_COMMAND, self.ESCAPE)
        escaped = ([self.ESCAPE, byte | 0x10] if byte in special else [byte] for byte in (*reply, -sum(reply) % 256))
        return bytes([*sum(escaped, []), self.END])
