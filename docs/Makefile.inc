manualdir = $(docdir)/docs
dist_manual_DATA = docs/amdgpu.md docs/analysis.md docs/architecture.md docs/attribution.md \
	docs/cgroup.md docs/compatibility.md \
	docs/configuration.md docs/cpu.md docs/cpu-metrics.md docs/cpumcf.md docs/events.md \
	docs/fleet.md docs/importing.md docs/installing.md \
	docs/machines.md docs/metrics.md docs/migrating.md docs/new-collector.md docs/openapi.yaml docs/operating.md \
	docs/page.png docs/perf.md docs/performance.md docs/ppc_imc.md docs/probes.md docs/resctrl.md docs/security.md \
	docs/service.md docs/simulator.md docs/soft.md docs/testing.md docs/trace.md docs/troubleshooting.md docs/workloads.md
dist_man_MANS = docs/man/pmud.8 docs/man/pmud.conf.5
