"""What the dashboards show. Edit this file, then run generate.py."""

from .model import (Chosen, Dashboard, Domains, KilowattHours, Link, Look, Lookup, Only, Panel, Ratio, Series, Sum,
                    Tag, Text)

MEASURED = ("package", "dram")
ESTIMATED = ("estimated",)
MODELLED = (*MEASURED, "rest")
WHOLE_MACHINE = (*MODELLED, "accelerator")

IDLE, CGROUPS, OTHER = (Chosen((suffix,)) for suffix in ("_idle", "_cgroups", "_other"))
ALL_USES = Chosen(IDLE.suffixes + CGROUPS.suffixes + OTHER.suffixes)

BY_HOST = (Tag.HOST,)
BY_NAME = (Tag.INSTANCE,)
BY_HOST_AND_METRIC = (Tag.HOST, Tag.METRIC)
BY_SOCKET = (Tag.HOST, Tag.INSTANCE)
BY_SOCKET_AND_METRIC = (Tag.HOST, Tag.INSTANCE, Tag.METRIC)

HOST = Lookup("host", Series("self", "count", ("cgroups",)), Tag.HOST, all=True, multi=True)
NAMESPACE = Lookup("namespace", Series("namespace", "gauge", ("cpus",)), Tag.INSTANCE, all=True)
CONTAINER = Lookup("container", Series("cgroup", "gauge", ("cpus",), Only.IN_NAMESPACE), Tag.INSTANCE)

# No choice adds a guess to a measurement.
DOMAIN = Domains((
    ("package + dram", MEASURED), ("package", ("package",)), ("dram", ("dram",)), ("estimated", ESTIMATED),
    ("whole machine", WHOLE_MACHINE), ("rest", ("rest",)), ("accelerator", ("accelerator",))))

NAMESPACE_JOULES = Series("namespace", "energy", Chosen(), Only.NAMESPACE)

RATES = (Text("price", "price of a kWh", "0.25"), Text("intensity", "g CO2 per kWh", "400"), Text("pue", "PUE", "1.0"))

OVERVIEW = Dashboard("overview", "overview", (HOST, NAMESPACE, DOMAIN, *RATES), (
    Panel("Watts by container (${domain:text})",
          "With all namespaces chosen, the containers, idle and other add up to the total. Idle is what the "
          "hosts draw at rest. Other is work outside the counted cgroups.",
          "watt", (
              Sum(Series("balance", "power", IDLE), "idle"),
              Sum(Series("balance", "power", OTHER), "other"),
              Sum(Series("cgroup", "power", Chosen(), Only.IN_NAMESPACE), BY_NAME),
              Sum(Series("balance", "power", ALL_USES), "total"),
          ), Look.STACK, width=20, height=10, unstacked="total"),
    Panel("Mean watts by source",
          "Hosts that measure their energy and hosts that estimate it are never added up. The other panels show "
          "only the kind that the domain variable chooses.",
          "watt", (
              Sum(Series("socket", "power", MEASURED), "measured"),
              Sum(Series("socket", "power", ESTIMATED), "estimated"),
          ), Look.NUMBERS, width=4, height=10),
    Panel("Top ten containers (${domain:text})", "Energy above the idle floor over the chosen range, without PUE.",
          "kwatth", (KilowattHours(Series("cgroup", "energy", Chosen(), Only.IN_NAMESPACE), BY_NAME, top=10),),
          Look.BARS, width=16),
    Panel("Where the energy went (${domain:text})", "All that the chosen hosts used in these domains, times PUE.",
          "kwatth", (
              KilowattHours(Series("balance", "energy", CGROUPS), "containers", ("pue",)),
              KilowattHours(Series("balance", "energy", IDLE), "idle", ("pue",)),
              KilowattHours(Series("balance", "energy", OTHER), "other", ("pue",)),
          ), Look.BARS, width=8),
    Panel("Energy by namespace (${domain:text})",
          "Energy above the idle floor over the chosen range, times PUE. Containers that have ended are included.",
          "kwatth", (KilowattHours(NAMESPACE_JOULES, BY_NAME, ("pue",)),), Look.BARS, width=8),
    Panel("Cost by namespace (${domain:text})", "kWh times PUE times the price, in the price's currency.",
          "none", (KilowattHours(NAMESPACE_JOULES, BY_NAME, ("pue", "price")),), Look.BARS, width=8),
    Panel("CO2 by namespace (${domain:text})", "kWh times PUE times the grid's intensity.",
          "massg", (KilowattHours(NAMESPACE_JOULES, BY_NAME, ("pue", "intensity")),), Look.BARS, width=8),
))

GROUP = "by_${group:raw}"
GROUP_JOULES = Series(GROUP, "energy", Chosen())

GROUP_NAME = Text("group", "GroupBy", "team")
GROUP_CPUS = Series(GROUP, "gauge", ("cpus",))
TO_MEMBERS = Link("members", "value", "value")
TO_CONTAINER = Link("container", "container", "workload")

GROUPS = Dashboard("groups", "by group", (HOST, GROUP_NAME, DOMAIN, *RATES), (
    Panel("Watts by group (${group:raw}, ${domain:text})",
          "Power above the idle floor. Joules that waited for their labels show as a step when those arrive.",
          "watt", (Sum(Series(GROUP, "power", Chosen()), BY_NAME),), Look.STACK, link=TO_MEMBERS),
    Panel("CPUs by group (${group:raw})", "The mean number of CPUs in use.",
          "none", (Sum(GROUP_CPUS, BY_NAME),), Look.STACK, link=TO_MEMBERS),
    Panel("Energy by group (${group:raw}, ${domain:text})",
          "Energy above the idle floor over the chosen range, times PUE. Workloads that have ended are included, and "
          "those without a value are unassigned.",
          "kwatth", (KilowattHours(GROUP_JOULES, BY_NAME, ("pue",)),), Look.BARS),
    Panel("Idle share by group (${group:raw}, ${domain:text})", "Needs ShareIdle. Times PUE.",
          "kwatth", (KilowattHours(Series(GROUP, "energy", IDLE), BY_NAME, ("pue",)),), Look.BARS),
    Panel("Cost by group (${group:raw}, ${domain:text})", "kWh above the idle floor, times PUE times the price.",
          "none", (KilowattHours(GROUP_JOULES, BY_NAME, ("pue", "price")),), Look.BARS),
    Panel("CO2 by group (${group:raw}, ${domain:text})", "The same kWh, times PUE times the grid's intensity.",
          "massg", (KilowattHours(GROUP_JOULES, BY_NAME, ("pue", "intensity")),), Look.BARS),
))

MEMBERS = Dashboard("members", "one team", (HOST, GROUP_NAME, Lookup("value", GROUP_CPUS, Tag.INSTANCE), DOMAIN), (
    Panel("Watts by container (${value:text}, ${domain:text})",
          "Power above the idle floor. Click on a line to see that container.",
          "watt", (Sum(Series("cgroup", "power", Chosen(), Only.IN_GROUP), BY_NAME),), Look.STACK, link=TO_CONTAINER),
    Panel("CPUs by container (${value:text})", "The mean number of CPUs in use.",
          "none", (Sum(Series("cgroup", "gauge", ("cpus",), Only.IN_GROUP), BY_NAME),), Look.STACK, link=TO_CONTAINER),
    Panel("Energy by container (${value:text}, ${domain:text})",
          "Energy above the idle floor over the chosen range, without PUE. Joules from before a container's label "
          "was known are only in the dashboard by group.",
          "kwatth", (KilowattHours(Series("cgroup", "energy", Chosen(), Only.IN_GROUP), BY_NAME),), Look.BARS,
          width=24, height=12),
), needs_labels=True)

ONE_CONTAINER = Dashboard("container", "one container", (HOST, NAMESPACE, CONTAINER, DOMAIN), (
    Panel("CPUs", "The mean number of CPUs in use.",
          "none", (Sum(Series("cgroup", "gauge", ("cpus",), Only.CONTAINER), BY_HOST),)),
    Panel("Watts (${domain:text})", "The container's share of the power above the idle floor.",
          "watt", (Sum(Series("cgroup", "power", Chosen(), Only.CONTAINER), BY_HOST_AND_METRIC),)),
    Panel("Instructions per cycle", "Needs the events cycles and instructions.",
          "none", (Sum(Series("cgroup", "ipc", ("all",), Only.CONTAINER), BY_HOST),)),
    Panel("Cache misses per thousand instructions", "Needs the events cache-misses and instructions.",
          "none", (Ratio(Series("cgroup", "operations_per_second", ("cache-misses", "instructions"), Only.CONTAINER),
                         1000),)),
    Panel("Memory", "Needs the memory controller, and ReportMemory.",
          "bytes", (Sum(Series("cgroup", "memory", ("used",), Only.CONTAINER), BY_HOST),)),
    Panel("Share of time counted", "Below 100%, the hardware counters were shared and the counts are scaled up.",
          "percent", (Sum(Series("cgroup", "percent", ("counted",), Only.CONTAINER), BY_HOST),)),
))

TOPDOWN = tuple(f"topdown_{part}" for part in ("frontend", "backend", "speculation", "retiring", "smt"))

PERFORMANCE = Dashboard("performance", "performance", (HOST, NAMESPACE, CONTAINER), (
    Panel("Noisiest neighbours",
          "The waiting of others that is put down to each container, in percent of one CPU. All namespaces are "
          "shown. Needs ReportContention.",
          "percent", (Sum(Series("cgroup", "percent", ("waiting_caused",)), BY_NAME),), Look.STACK),
    Panel("Who waits for a CPU", "In percent of one CPU, without the time that a quota stops it.",
          "percent", (Sum(Series("cgroup", "percent", ("waiting",), Only.IN_NAMESPACE), BY_NAME),), Look.STACK),
    Panel("Waiting and throttling (${container:text})",
          "Throttled is the share of periods in which its quota ran out, and needs ReportThrottling.",
          "percent", (Sum(Series("cgroup", "percent", ("waiting", "throttled"), Only.CONTAINER),
                          BY_HOST_AND_METRIC),)),
    Panel("Where its cycles go (${container:text})", "On each host the parts add up to 100%. Needs Metrics topdown.",
          "percent", (Sum(Series("cgroup", "percent", TOPDOWN, Only.CONTAINER), BY_HOST_AND_METRIC),)),
    Panel("Frequency (${container:text})", "While it runs. Needs Metrics frequency.",
          "hertz", (Sum(Series("cgroup", "frequency", ("effective",), Only.CONTAINER), BY_HOST),), width=8),
    Panel("Cache misses (${container:text})", "For a thousand instructions. Needs Metrics cache.",
          "none", (Sum(Series("cgroup", "gauge", ("cache_misses_per_kilo_instruction",), Only.CONTAINER), BY_HOST),),
          width=8),
    Panel("Branch misses (${container:text})", "The share of its branches. Needs Metrics branch.",
          "percent", (Sum(Series("cgroup", "percent", ("branch_misses",), Only.CONTAINER), BY_HOST),), width=8),
))

SOCKETS = Dashboard("sockets", "sockets", (HOST,), (
    Panel("Power by domain", "Not stacked: cores and gpu lie inside package, and dram outside it.",
          "watt", (Sum(Series("socket", "power"), BY_SOCKET_AND_METRIC),)),
    Panel("Power by use", "For each domain, idle, cgroups and other add up to its power.",
          "watt", (Sum(Series("balance", "power"), BY_SOCKET_AND_METRIC),)),
    Panel("Memory traffic", "Needs memory controllers that can be counted.",
          "Bps", (Sum(Series("socket", "bytes", ("memory_read_per_second", "memory_write_per_second")),
                      BY_SOCKET_AND_METRIC),)),
    Panel("Instructions per second", "Of the counted cgroups.",
          "ops", (Sum(Series("socket", "operations_per_second", ("instructions",)), BY_SOCKET),)),
    Panel("The whole machine", "Needs a platform meter. Not stacked: rest is the platform less all else.",
          "watt", (Sum(Series("host", "power"), BY_HOST_AND_METRIC),), width=24),
))

ACCELERATORS = Dashboard("accelerators", "GPUs", (HOST, NAMESPACE), (
    Panel("GPU watts by container", "Power above the GPUs' idle floors. Needs Accelerators.",
          "watt", (Sum(Series("cgroup", "power", ("accelerator",), Only.IN_NAMESPACE), BY_NAME),), Look.STACK),
    Panel("GPU idle watts by holder", "The floors of the GPUs that each container keeps open. Needs ShareIdle.",
          "watt", (Sum(Series("cgroup", "power", ("accelerator_idle",), Only.IN_NAMESPACE), BY_NAME),), Look.STACK),
    Panel("Power by GPU", "GPUs are numbered in the order of their PCI addresses.",
          "watt", (Sum(Series("accelerator", "power"), BY_SOCKET),), width=8),
    Panel("Time busy by GPU", "Not known for MIG, nor for Intel's.",
          "percent", (Sum(Series("accelerator", "percent", ("busy",)), BY_SOCKET),), width=8),
    Panel("Memory by GPU", "Not known for Intel's.",
          "bytes", (Sum(Series("accelerator", "memory", ("used",)), BY_SOCKET),), width=8),
))

HEALTH = Dashboard("health", "agent health", (HOST,), (
    Panel("Sweep duration", "The time to read every counter and keep the books.",
          "s", (Sum(Series("self", "duration", ("sweep",)), BY_HOST),), width=8),
    Panel("Cgroups", "Those that are skipped are not counted; the log says why.",
          "none", (Sum(Series("self", "count", ("cgroups", "cgroups_skipped")), BY_HOST_AND_METRIC),), width=8),
    Panel("Open descriptors", "MaxFiles is the limit.",
          "none", (Sum(Series("self", "file_handles", ("open",)), BY_HOST),), width=8),
    Panel("Samples dropped", "Since the daemon started. It should stay level.",
          "none", (Sum(Series("self", "count", ("samples_dropped",)), BY_HOST),), width=8),
    Panel("Power model: error", "How far its prediction is from the sensor, on the worst socket.",
          "percent", (Sum(Series("self", "percent", tuple(f"model_error_{domain}" for domain in MODELLED)),
                          BY_HOST_AND_METRIC),), width=8),
    Panel("Power model: weight", "At 0 energy is split by plain shares, and at 100% by the model alone.",
          "percent", (Sum(Series("self", "percent", tuple(f"model_weight_{domain}" for domain in MODELLED)),
                          BY_HOST_AND_METRIC),), width=8),
))

DASHBOARDS = (OVERVIEW, GROUPS, MEMBERS, ONE_CONTAINER, PERFORMANCE, SOCKETS, ACCELERATORS, HEALTH)
