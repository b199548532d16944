"""The platform's power from a BMC, against a stand-in with the shapes that vendors' have."""

import json
import time
from pathlib import Path

import pytest
from harness import wait_for
from harness.bmc import CHASSIS, PASSWORD, Redfish, chassis, consumed, link, with_power, with_sensors, with_supplies
from harness.command import perfjoule

POWER, READING = "host/all/power-platform", f"{CHASSIS}/1/EnvironmentMetrics"


@pytest.fixture
def bmc(tmp_path):
    server = Redfish(tmp_path).offer(chassis("1", reading=250))
    yield server
    server.close()


@pytest.fixture
def check(bmc, cgroups):
    def check(*flags):
        result = perfjoule("check", f"--cgroup-root={cgroups.root}", "--engine=groups", *bmc.flags, *flags)
        assert PASSWORD not in result.stdout + result.stderr
        return " ".join((result.stdout + result.stderr).split())

    return check


@pytest.fixture
def start(bmc, collectd):
    return lambda **options: collectd(**{"Engine": "Groups", **bmc.options, **options})


SUBSYSTEMS = [consumed(155, Name="CPU Sub-system Power"), consumed(49, PhysicalContext="MemorySubsystem")]
FUJITSU = {"ts_fujitsu": {"ChassisPowerConsumption": {"CurrentPowerConsumptionW": 263, "PeakPowerW": 400}}}
HUAWEI = [{"PowerInputWatts": 0, "Oem": {"Huawei": {"PowerInputWatts": watts}}} for watts in (133, 130)]


def cray(id, type, watts):
    return with_sensors(chassis(id, type, systems=0), ChassisVoltageRegulator0InputPower=watts, CPU0Power=44)


SHAPES = {
    "new": [chassis("1", reading=263.4)],
    "old": [chassis("System.Embedded.1", controls=[consumed(263)]), chassis("Backplane", "Enclosure", systems=0)],
    "both, and the new is null": [chassis("1", reading=None, controls=[consumed(263)])],
    "both, and the new is 0": [chassis("1", reading=0, controls=[consumed(263)])],
    "subsystems": [chassis("1", controls=[*SUBSYSTEMS, consumed(263, Name="Server Power Control")])],
    "one control, as text": [chassis("1", controls=consumed("263"))],
    "parts": [chassis("GPU0", "Module", 70, inside="Top"), chassis("Top", reading=263), chassis("NIC", "Card", 9)],
    "a board inside": [chassis("Board", reading=200, inside="Case"), chassis("Case", reading=263)],
    "a board with no meter": [chassis("Board", controls=[]), chassis("Case", controls=[consumed(263)])],
    "a blade": [chassis("Shelf", "Enclosure", 2400), chassis("Blade3", "Blade", 263, inside="Shelf")],
    "a blade in a case": [chassis("Case", reading=1200, systems=0), chassis("Node", "Blade", 263, inside="Case")],
    "supplies": [chassis("1", controls=[consumed(133, Name="PSU1"), consumed(130, Name="PSU2"), consumed(263)])],
    "GB200": [chassis("HGX_GPU_0", "Component", 70), chassis("Chassis_0", "Shelf", 263)],
    "Intel": [{f"{CHASSIS}/RackMount": None}, chassis("Baseboard", "Card", controls=[consumed(263)])],
    "DGX": [
        with_sensors(chassis("DGX", "Other", controls=[consumed(None)]), PWR_PSU0=270, PWR_SYSTEM=263),
        chassis("HGX_Chassis_0", "Zone", 110),
    ],
    "Cray": [cray("Enclosure", "Enclosure", 99), cray("Node0", "Blade", 263)],
    "Fujitsu": [with_power(chassis("0", controls=[consumed(0)]), Oem=FUJITSU)],
    "Inspur": [with_power(chassis("1", controls=[]), Oem={"Public": {"TotalPower": 263, "CurrentCPUPowerWatts": 9}})],
    "Huawei's supplies": [with_power(chassis("1", controls=[]), PowerSupplies=HUAWEI)],
    "only supplies": [with_supplies(chassis("1"), 133, "Absent", 130)],
    "supplies too": [with_supplies(chassis("1", reading=263), 500, 500)],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_whole_machines_reading_is_found(bmc, check, shape):
    bmc.offer(*SHAPES[shape])
    assert ": 263 W now" in check()


@pytest.mark.parametrize(
    "all_chassis, words",
    [
        ([chassis("A", "Blade", 100), chassis("B", "Blade", 263)], "ambiguous: A (100 W), B (263 W) each"),
        ([chassis("2U", reading=900, systems=2), *(chassis(n, "Sled", 263, inside="2U") for n in "AB")], "ambiguous"),
        ([chassis("Shelf", "Enclosure", 2400), chassis("Blade3", "Blade")], "or hold more: Shelf (2400 W)."),
        ([chassis("Case"), chassis("GPU", "Card", 70), chassis("NIC", "Card", 90)], ": NIC (90 W), GPU (70 W)."),
        ([chassis("Power", "Shelf", 9000, systems=0), chassis("1")], "Power (9000 W)"),
        ([cray("Node0", "Blade", 240), cray("Node1", "Blade", 238)], "Node0 (240 W), Node1 (238 W)"),
        ([with_supplies(chassis("1"), 133, None)], "It lists: 1."),
        ([with_supplies(chassis("1", "Blade"), 133, 130)], "It lists: 1."),
        ([with_supplies(chassis("1", systems=4), 133, 130)], "It lists: 1."),
        ([with_supplies(chassis("1", inside="2U"), 133, 130)], "It lists: 1."),
        ([with_supplies(chassis("1"), 133, Links={"PoweringChassis": [link("/a"), link("/b")]})], "It lists: 1."),
        ([chassis("1", controls=[consumed(None), *SUBSYSTEMS])], "has a power reading"),
        ([chassis("1", reading=0)], "0 W"),
        ([chassis("1", reading=4294967295)], "cannot be true"),
        ([], "It lists: none"),
    ],
)
def test_what_may_not_be_this_machines_power_is_not_used(bmc, check, all_chassis, words):
    bmc.offer(*all_chassis)
    assert words in (said := check()) and "W now" not in said


@pytest.mark.parametrize("status", [403, 404, 500, 501])
def test_a_fault_in_one_resource_spoils_no_other(bmc, check, status):
    bmc.offer(chassis("RAID", "StorageEnclosure"), chassis("1", reading=1, controls=[consumed(263)]))
    bmc.resources[READING] = bmc.resources[f"{CHASSIS}/RAID"] = lambda h: h.answer(status=status)
    assert ": 263 W now" in check()

    bmc.offer(chassis("Shelf", "Enclosure", 2400), chassis("1", "Blade", 263))
    bmc.resources[f"{CHASSIS}/1"] = lambda h: h.answer(status=status)
    assert "or hold more: Shelf (2400 W)." in check()


def test_what_a_bmc_showed_while_it_was_starting_is_not_kept(bmc, start):
    bmc.offer(chassis("1", reading=250, controls=[consumed(0)]), chassis("2", reading=None))
    daemon = start()
    daemon.until(lambda sweep: POWER in sweep)
    resource = bmc.resources.pop(READING)
    daemon.until(lambda sweep: POWER not in sweep)
    bmc.resources[READING] = resource
    daemon.until(lambda sweep: POWER in sweep)

    bmc.resources[f"{CHASSIS}/2/EnvironmentMetrics"] = resource
    daemon.until_logged("ambiguous")


def test_an_option_chooses_the_chassis_on_any_page(bmc, check):
    bmc.offer(chassis("A", "Blade", 100), chassis("B", "Blade", 263))
    bmc.resources[f"{CHASSIS}?page=2"] = {"Members": [bmc.resources[CHASSIS]["Members"].pop()]}
    bmc.resources[CHASSIS]["Members@odata.nextLink"] = f"{CHASSIS}?page=2"
    assert "chassis B: 263 W" in check("--redfish-chassis=b", f"--redfish-url={bmc.url}/redfish/v1/")
    assert "It lists: A, B" in check("--redfish-chassis=C")


def test_a_sensor_of_unknown_meaning_is_offered_and_an_option_takes_it(bmc, check):
    bmc.offer(with_sensors(chassis("1", controls=[consumed(None), *SUBSYSTEMS]), CPU_Pwr=80, Inlet_Pwr=263))
    sensor = f"{CHASSIS}/1/Sensors/Inlet_Pwr"
    assert f": {sensor} (263 W), {CHASSIS}/1/Sensors/CPU_Pwr (80 W)." in check()
    assert f"{sensor}: 263 W now" in check(f"--redfish-sensor={sensor}")
    assert ": 155 W now" in check(f"--redfish-sensor={CHASSIS}/1/Power#/PowerControl/1")
    assert "nothing there" in check(f"--redfish-sensor={sensor}2")
    assert "a whole path" in check("--redfish-sensor=Inlet_Pwr")

    bmc.resources[sensor].update(ReadingType="Temperature", ReadingUnits="Cel")
    assert "no reading in watts" in check(f"--redfish-sensor={sensor}")


def test_check_believes_a_large_machine_but_not_a_number_for_unknown(bmc, check):
    bmc.offer(chassis("1", reading=8200))
    assert ": 8200 W now" in check()
    bmc.offer(chassis("1", reading=32767))
    assert "32767 W, which is not believed" in check()


def test_a_wild_reading_is_dropped_and_counted_and_a_real_step_is_kept(bmc, start):
    energy, dropped, reading = "host/all/energy-platform", "self/plugin/count-samples_dropped", bmc.resources[READING]
    daemon = start()
    first = daemon.until(lambda sweep: POWER in sweep)
    reading["PowerWatts"]["Reading"] = 32767
    daemon.until(lambda sweep: sweep[dropped] >= first[dropped] + 2)
    reading["PowerWatts"]["Reading"] = 250
    daemon.until_logged("power again")
    calm = daemon.wait(2)
    assert calm[energy] - first[energy] == pytest.approx(250 * (calm.time - first.time), abs=100)

    reading["PowerWatts"]["Reading"] = 3000
    daemon.until(lambda sweep: sweep[dropped] > calm[dropped])
    stepped_at = bmc.requests[-1][0]
    reading["PowerWatts"]["Reading"] = 3001
    daemon.until(lambda sweep: sweep.get(POWER, 0) > 2900)
    assert daemon.last[energy] - calm[energy] > 3000 * (bmc.requests[-1][0] - stepped_at) > 0


def test_links_and_redirects_are_followed_only_on_the_same_host(bmc, check, tmp_path):
    root = bmc.resources["/redfish/v1/"] = {"Chassis": link(bmc.url + CHASSIS)}
    bmc.resources["/redfish/v1"] = lambda h: h.answer(b"Moved", 308, Location="/redfish/v1/")
    assert "250 W now" in check()

    (tmp_path / "other").mkdir()
    other = Redfish(tmp_path / "other")
    try:
        for elsewhere in (other.url, other.url.removeprefix("https:"), f"{bmc.url}@127.0.0.1:{other.server_port}"):
            root["Chassis"] = link(elsewhere + CHASSIS)
            assert "another host" in check("--redfish-insecure")
        bmc.resources["/redfish/v1"] = lambda h: h.answer(status=302, Location=other.url)
        assert "another host" in check("--redfish-insecure") and not other.requests
    finally:
        other.close()


def test_tls_is_verified_unless_that_is_turned_off(bmc, check):
    assert "RedfishCAFile" in check("--redfish-ca-file=") and not bmc.requests
    assert "RedfishCAFile" in check(f"--redfish-url=https://localhost:{bmc.server_port}") and not bmc.requests
    assert "250 W now" in check("--redfish-ca-file=", "--redfish-insecure")


def flood(handler):
    handler.answer(b'{"a": "')
    while not handler.server.is_over.is_set():
        handler.wfile.write(b"x" * 100_000)


@pytest.mark.parametrize(
    "answer, words",
    [
        (flood, "up to 1 MiB"),
        (lambda h: h.answer(b"<html>" + PASSWORD.encode()), "not JSON"),
        (lambda h: h.answer(b"[" * 100_000), "not JSON"),
        (lambda h: h.answer(PASSWORD.encode(), 500), "status 500"),
        (lambda h: h.answer(status=307, Location=READING), "status 307"),
        (lambda h: h.answer(status=302, Location="/Login.html"), "refuses the account"),
        (lambda h: h.connection.close(), "BMC's health"),
    ],
)
def test_a_bad_answer_is_named(bmc, check, answer, words):
    bmc.resources[READING] = answer
    assert words in check()


@pytest.mark.parametrize(
    "content, words",
    [
        (f"\ufeff{PASSWORD}\r\n\r\n".encode(), "250 W now"),
        (PASSWORD.encode(), "250 W now"),
        (PASSWORD.encode("utf-16"), "in UTF-8"),
        (f"meter\n{PASSWORD}\n".encode(), "on one line"),
        (b"", "on one line"),
    ],
)
def test_the_password_file_as_people_save_it(bmc, check, content, words):
    bmc.password_file.write_bytes(content)
    assert words in check() and all(is_known for _, _, is_known in bmc.requests)


def test_a_password_in_the_wrong_place_is_not_repeated(bmc, check, prepare):
    assert "no colon" in check(f"--redfish-user=meter:{PASSWORD}")
    assert "no password in it" in check(f"--redfish-url=https://meter:{PASSWORD}@127.0.0.1:{bmc.server_port}")
    assert "cannot read the file" in check(f"--redfish-password-file={PASSWORD}")
    check(f"--redfish-password={PASSWORD}")
    daemon = prepare(**bmc.options, RedfishPassword=PASSWORD).launch("-f")
    assert daemon.process.wait(30) != 0 and "RedfishPasswordFile" in daemon.log and PASSWORD not in daemon.log


def test_a_refused_password_is_tried_once_and_a_new_one_is_taken_up(bmc, start, tmp_path):
    bmc.password_file.write_text("wrong one")
    daemon = start(Record=tmp_path / "recording")
    daemon.until_logged("refuses the account")
    bmc.password_file.write_text("wrong one\n")
    time.sleep(5)
    bmc.password_file.write_text(PASSWORD)
    daemon.until(lambda sweep: sweep.get(POWER) == pytest.approx(250))
    command_line = Path(f"/proc/{daemon.pid}/cmdline").read_text()
    daemon.stop()

    assert [path for _, path, is_known in bmc.requests if not is_known] == ["/redfish/v1", CHASSIS]
    assert len(daemon.complaints()) == 1
    for text in (daemon.log, command_line, (tmp_path / "recording").read_text()):
        assert PASSWORD not in text and "wrong one" not in text
    replayed = perfjoule("replay", "--json", tmp_path / "recording").stdout.splitlines()
    assert json.loads(replayed[-1])["rest"]["watts"] > 0


def test_a_failure_is_unknown_is_asked_about_less_often_and_loses_no_joule(bmc, start):
    daemon = start()
    first = daemon.until(lambda sweep: POWER in sweep)
    bmc.resources[READING]["PowerWatts"]["Reading"] = 0
    daemon.until(lambda sweep: POWER not in sweep)
    assert not {POWER, "host/all/power-rest"} & daemon.wait(2).keys()
    bmc.resources[READING]["PowerWatts"]["Reading"] = 250
    daemon.until_logged("power again")
    last = daemon.wait(2)

    failed, next_try = (at for at, path, _ in bmc.requests[-2:])
    assert next_try - failed > 3.9 and daemon.series(POWER) == pytest.approx([250] * len(daemon.series(POWER)))
    grown = last["host/all/energy-platform"] - first["host/all/energy-platform"]
    assert grown == pytest.approx(250 * (last.time - first.time), abs=100) and len(daemon.complaints()) == 1


def test_no_sweep_and_no_stop_waits_for_a_bmc(bmc, start):
    daemon = start()
    daemon.until(lambda sweep: POWER in sweep)
    is_waiting = []
    bmc.resources[READING] = lambda h: (is_waiting.append(True), bmc.is_over.wait(), is_waiting.clear())
    wait_for(lambda: is_waiting, "a request")
    assert daemon.wait(4)[POWER] == pytest.approx(250)
    daemon.stop()
    assert is_waiting and not daemon.complaints()
