"""What all machines of the catalogue share."""

# What each CPU does in a second, all of it in one service.
WORK = {"cycles": 2_000_000_000, "instructions": 3_000_000_000, "branches": 400_000_000,
        "branch-misses": 8_000_000, "cache-references": 50_000_000, "cache-misses": 5_000_000,
        "L1-dcache-loads": 900_000_000, "L1-dcache-load-misses": 30_000_000,
        "page-faults": 100, "context-switches": 2000}
SERVICE, POD = "/system.slice/db.service", "/kubepods/pod0f0e0d0c-1111-2222-3333-444455556666"
MEMORY = "pmud_perf_memory_bytes_total"


class Model:
    """A simulated machine under a steady load, and the rates that follow from that load."""

    def __init__(self, make_machine, cpuinfo, **options):
        self.machine = make_machine(**{"cpus": 4, "sockets": 2, "counters": 0, **options})
        self.cpus, self.sockets = self.machine.cpus, self.machine.sockets
        self.machine.set_cpuinfo(cpuinfo)
        self.machine.cgroup(SERVICE).load(WORK)
        self.machine.cgroup(POD)
        self.counts = set(WORK)
        self.pipeline = {}  # a further load, for the tests of top-down to start
        self.crowding = set()  # the examples that leave all sections too little coverage
        self.memory = {}  # bytes a second in each socket, by direction
        self.rates = []  # (example or None for all, metric, labels, sum of the rates)
        self.recorded = []  # likewise, for the recording rules

    def load_sockets(self, rates):
        self.machine.load({event: rate * self.sockets // self.cpus
                           for event, rate in rates.items()})

    def expect(self, metric, rate, example=None, **labels):
        (self.recorded if ":" in metric else self.rates).append((example, metric, labels, rate))

    def expect_memory(self, source, **directions):
        self.memory = directions
        self.expect("instance:pmud_memory_bytes:rate5m", sum(directions.values()) * self.sockets,
                    source=source)

    def load_codes(self, pmu, rates):
        """Adds to `pipeline`. The rates are by terms, and in each cycle."""
        self.pipeline |= {self.machine.event(pmu, terms): int(rate * WORK["cycles"])
                          for terms, rate in rates.items()}

    def expect_retiring(self, pmu, rates):
        """A load of which a quarter of the slots retire."""
        self.load_codes(pmu, rates)
        self.expect("instance_category:pmud_topdown:ratio5m", 0.25, "topdown", category="retiring")

    def expect_stalls(self, pmu, terms, stage):
        self.load_codes(pmu, {terms: 0.25})
        self.expect("instance_stage:pmud_stalled_cycles:ratio5m", 0.25, "topdown", stage=stage)

    def run(self, seconds):
        self.machine.run(seconds)
