"""Machines for stackheat-simulated: what sysfs shows of their PMUs, and how many counters work."""

from collections import defaultdict, namedtuple

Opened = namedtuple("Opened", "pmu leader task cpu type config config1 user kernel")

INTEL_FORMAT = {
    "event": "config:0-7", "umask": "config:8-15", "edge": "config:18", "inv": "config:23",
    "cmask": "config:24-31", "offcore_rsp": "config1:0-63", "ldlat": "config1:0-15",
    "frontend": "config1:0-23",
}  # fmt: skip
INTEL_EVENTS = {"cpu-cycles": "event=0x3c", "instructions": "event=0xc0"}
FRACTIONS = [
    "retiring", "bad-spec", "fe-bound", "be-bound",
    "heavy-ops", "br-mispredict", "fetch-lat", "mem-bound",
]  # fmt: skip
TOPDOWN_EVENTS = {"slots": "event=0x00,umask=0x4"} | {
    f"topdown-{name}": f"event=0x00,umask={0x80 + i:#x}" for i, name in enumerate(FRACTIONS)
}
BOX_FORMAT = {"event": "config:0-7", "umask": "config:8-15,32-63", "thresh": "config:24-31"}
AMD_FORMAT = {
    "event": "config:0-7,32-35", "umask": "config:8-15", "edge": "config:18", "inv": "config:23",
    "cmask": "config:24-31",
}  # fmt: skip


class Machine:
    def __init__(self, folder, cpu, sockets=(0, 0), siblings=None):
        """`cpu` is (vendor, family, model), or the identity register of an Arm core."""
        self.folder, self.next_type = folder, 10
        self.devices = folder / "sys/bus/event_source/devices"
        cpus = folder / "sys/devices/system/cpu"
        self.write(cpus / "online", f"0-{len(sockets) - 1}")
        for number, socket in enumerate(sockets):
            self.write(cpus / f"cpu{number}/topology/physical_package_id", socket)
            first = siblings[number] if siblings else number
            self.write(cpus / f"cpu{number}/topology/thread_siblings_list", first)
        queues = (f"cpu{number} 0 0 0 0 0 0 0 1000 0" for number in range(len(sockets)))
        self.write(folder / "proc/schedstat", "\n".join(["version 15", *queues]))
        if isinstance(cpu, str):
            self.write(cpus / "cpu0/regs/identification/midr_el1", cpu)
            self.write(folder / "proc/cpuinfo", "processor\t: 0")
        else:
            text = "vendor_id\t: {}\ncpu family\t: {}\nmodel\t\t: {}\nmodel name\t: Simulated\n"
            self.write(folder / "proc/cpuinfo", text.format(*cpu) + "stepping\t: 8")

    @staticmethod
    def write(path, value):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{value}\n")

    def add(self, name, formats, events=None, files=None, general=4, intel=False, watchdog=False,
            dead=0, percent=100):  # fmt: skip
        self.next_type += 1
        entries = {
            "type": 4 if name in ("cpu", "cpu_core") else self.next_type,
            "simulated": f"{general} {intel:d} {watchdog:d} {dead} {percent}",
            **{f"format/{field}": bits for field, bits in formats.items()},
            **{f"events/{event}": terms for event, terms in (events or {}).items()},
            **(files or {}),
        }
        for path, value in entries.items():
            self.write(self.devices / name / path, value)
        return self

    def opened(self):
        """The events that the last run has counted, but for software ones."""
        lines = [line.split() for line in (self.folder / "log").read_text().splitlines()]
        return [Opened(pmu, *map(int, rest)) for pmu, *rest in lines if pmu != "software"]

    def groups(self):
        groups = defaultdict(list)
        for event in self.opened():
            groups[event.leader].append(event)
        return list(groups.values())


def add_power(machine, cpus):
    energy = {"energy-pkg": "event=0x02", "energy-pkg.scale": 2**-32, "energy-pkg.unit": "Joules"}
    return machine.add("power", {"event": "config:0-7"}, energy, {"cpumask": cpus})


def sapphire_rapids(folder, topdown=True, **traits):
    """Two sockets, each with one core of two threads, three caching agents and two memory boxes."""
    machine = Machine(folder, ("GenuineIntel", 6, 0x8F), (0, 1, 0, 1), siblings=(0, 1, 0, 1))
    events = INTEL_EVENTS | (TOPDOWN_EVENTS if topdown else {})
    machine.add("cpu", INTEL_FORMAT, events, general=8, intel=True, **traits)
    for name in ["cha_0", "cha_1", "cha_10", "imc_0", "imc_1", "imc_free_running_0"]:
        machine.add(f"uncore_{name}", BOX_FORMAT, files={"cpumask": "0-1"})
    machine.add("msr", {"event": "config:0-63"}, {"tsc": "event=0x00"})
    return add_power(machine, "0-1")


def genoa(folder, **traits):
    machine = Machine(folder, ("AuthenticAMD", 25, 0x11))
    events = {"cpu-cycles": "event=0x76", "instructions": "event=0xc0"}
    machine.add("cpu", AMD_FORMAT, events, general=6, **traits)
    l3 = {
        "event": "config:0-7", "umask": "config:8-15", "enallslices": "config:46",
        "enallcores": "config:47", "sliceid": "config:48-50", "threadmask": "config:56-57",
    }  # fmt: skip
    machine.add("amd_l3", l3, files={"cpumask": "0"}, general=6)
    fabric = {"event": "config:0-7,32-37", "umask": "config:8-15,24-27"}
    machine.add("amd_df", fabric, files={"cpumask": "0"}, general=16)
    return add_power(machine, "0")


def alder_lake(folder):
    """A big core, on which a thread spends three quarters of its time, and a small one."""
    machine = Machine(folder, ("GenuineIntel", 6, 0x97))
    machine.add("cpu_atom", INTEL_FORMAT, INTEL_EVENTS, {"cpus": 1}, general=6, percent=25)
    events = INTEL_EVENTS | TOPDOWN_EVENTS
    return machine.add("cpu_core", INTEL_FORMAT, events, {"cpus": 0}, 8, intel=True, percent=75)


def neoverse_n2(folder):
    events = {"cpu_cycles": 0x11, "inst_retired": 0x08, "stall_slot_backend": 0x3D}
    return Machine(folder, "0x00000000410fd493").add(
        "armv8_pmuv3_0", {"event": "config:0-15"},
        {name: f"event={code:#06x}" for name, code in events.items()},
        {"cpus": "0-1", "caps/slots": "0x00000005"}, general=7,
    )  # fmt: skip
