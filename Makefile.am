WARNINGS = -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla -Wcast-qual \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings -Wpointer-arith \
	-Wno-unused-parameter -Wno-missing-field-initializers -Wno-format-truncation
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/daemon -I$(srcdir) -I. $(DEPS_CFLAGS) $(LOADED_CFLAGS) \
	-DCRYPT_LIBRARY='"$(CRYPT_LIBRARY)"' \
	-DDEFAULT_CONFIG='"$(pkgsysconfdir)/pmud.conf"'
AM_CFLAGS = -std=c11 -pthread -fstack-protector-strong $(WARNINGS) $(WERROR)
LDADD = libpmud.a $(DEPS_LIBS)

pkgsysconfdir = $(sysconfdir)/pmud

bin_PROGRAMS = pmud
pmud_SOURCES = daemon/main.c

ARFLAGS = cr
noinst_LIBRARIES = libpmud.a
libpmud_a_SOURCES = \
	daemon/base/address.c daemon/base/address.h daemon/base/buffer.c daemon/base/buffer.h \
	daemon/base/cpuset.c daemon/base/cpuset.h daemon/base/duration.c daemon/base/duration.h \
	daemon/base/error.c daemon/base/error.h daemon/base/file.c daemon/base/file.h \
	daemon/base/glob.c daemon/base/glob.h daemon/base/index.c daemon/base/index.h \
	daemon/base/library.c daemon/base/library.h daemon/base/log.c daemon/base/log.h \
	daemon/base/macro.c daemon/base/macro.h daemon/base/signals.c daemon/base/signals.h \
	daemon/base/spelling.c daemon/base/spelling.h daemon/base/text.c daemon/base/text.h \
	daemon/base/timer.c daemon/base/timer.h \
	daemon/cli/arguments.c daemon/cli/arguments.h daemon/cli/call.c daemon/cli/call.h \
	daemon/cli/check.c daemon/cli/commands.c daemon/cli/commands.h daemon/cli/doctor.c \
	daemon/cli/list.c daemon/cli/once.c daemon/cli/pause.c daemon/cli/reload.c \
	daemon/cli/report.c daemon/cli/report.h daemon/cli/run.c daemon/cli/screen.c \
	daemon/cli/screen.h daemon/cli/status.c daemon/cli/trial.c daemon/cli/trial.h \
	daemon/config/lines.c daemon/config/lines.h daemon/config/load.c daemon/config/load.h \
	daemon/config/options.c daemon/config/options.h daemon/config/parse.c \
	daemon/config/parse.h daemon/config/secrets.c daemon/config/secrets.h \
	daemon/config/settings.c daemon/config/settings.h daemon/config/tls.c \
	daemon/config/tls.h daemon/config/users.c daemon/config/users.h daemon/config/values.c \
	daemon/config/values.h daemon/config/watch.c daemon/config/watch.h \
	daemon/core/analysis.c daemon/core/analysis.h daemon/core/analysis_check.c \
	daemon/core/cgroups.c daemon/core/cgroups.h daemon/core/channel.c daemon/core/channel.h \
	daemon/core/check.c daemon/core/check.h daemon/core/collector.h daemon/core/control.c \
	daemon/core/control.h daemon/core/derived.c daemon/core/derived.h \
	daemon/core/documents.c daemon/core/documents.h daemon/core/events.c \
	daemon/core/events.h daemon/core/expression.c daemon/core/expression.h \
	daemon/core/failure.c daemon/core/failure.h daemon/core/frontend.c \
	daemon/core/frontend.h daemon/core/json.c daemon/core/json.h daemon/core/ledger.c \
	daemon/core/ledger.h daemon/core/listeners.c daemon/core/listeners.h \
	daemon/core/machine.c daemon/core/machine.h daemon/core/naming.c daemon/core/naming.h \
	daemon/core/notify.c daemon/core/notify.h daemon/core/peaks.c daemon/core/peaks.h \
	daemon/core/polled.c daemon/core/polled.h daemon/core/process_metrics.c \
	daemon/core/process_metrics.h daemon/core/publish.c daemon/core/publish.h \
	daemon/core/reload.c daemon/core/reload.h daemon/core/resource.c daemon/core/resource.h \
	daemon/core/sampler.c daemon/core/sampler.h daemon/core/section.c daemon/core/section.h \
	daemon/core/skipped.c daemon/core/skipped.h daemon/core/snapshot.c \
	daemon/core/snapshot.h daemon/core/store.c daemon/core/store.h daemon/core/summary.c \
	daemon/core/summary.h daemon/core/supervisor.c daemon/core/supervisor.h \
	daemon/core/tally.c daemon/core/tally.h daemon/core/tasks.c daemon/core/tasks.h \
	daemon/core/worker.c daemon/core/worker.h daemon/core/workload.c daemon/core/workload.h \
	daemon/perf/binding.c daemon/perf/binding.h daemon/perf/catalog.c daemon/perf/catalog.h \
	daemon/perf/code.c daemon/perf/code.h daemon/perf/counter.c daemon/perf/counter.h \
	daemon/perf/descriptors.c daemon/perf/descriptors.h daemon/perf/diagnose.c \
	daemon/perf/diagnose.h daemon/perf/encoding.c daemon/perf/encoding.h \
	daemon/perf/executable.c daemon/perf/executable.h daemon/perf/family.h \
	daemon/perf/generic.c daemon/perf/generic.h daemon/perf/group.c daemon/perf/group.h \
	daemon/perf/group_open.c daemon/perf/group_read.c daemon/perf/lookout.c \
	daemon/perf/lookout.h daemon/perf/opening.c daemon/perf/opening.h \
	daemon/perf/placement.c daemon/perf/placement.h daemon/perf/plan.c daemon/perf/plan.h \
	daemon/perf/plan_check.c daemon/perf/plan_succession.c daemon/perf/plan_tidy.c \
	daemon/perf/pmu.c daemon/perf/pmu.h daemon/perf/probe.c daemon/perf/probe.h \
	daemon/perf/probe_syntax.c daemon/perf/probe_syntax.h daemon/perf/probed_file.c \
	daemon/perf/probed_file.h daemon/perf/resolve.c daemon/perf/roster.c \
	daemon/perf/roster.h daemon/perf/slots.c daemon/perf/slots.h daemon/perf/source.c \
	daemon/perf/syntax.c daemon/perf/syntax.h daemon/perf/syscall.c daemon/perf/syscall.h \
	daemon/perf/tracefs.c daemon/perf/tracefs.h daemon/perf/vendor.c daemon/perf/vendor.h \
	daemon/web/body.c daemon/web/body.h daemon/web/clients.c daemon/web/clients.h \
	daemon/web/counters.c daemon/web/counters.h daemon/web/digest.c daemon/web/digest.h \
	daemon/web/exposition.c daemon/web/exposition.h daemon/web/guard.c daemon/web/guard.h \
	daemon/web/handshakes.c daemon/web/handshakes.h daemon/web/link.c daemon/web/link.h \
	daemon/web/mhd.c daemon/web/mhd.h daemon/web/negotiate.c daemon/web/negotiate.h \
	daemon/web/number.c daemon/web/number.h daemon/web/page.c daemon/web/page.h \
	daemon/web/passwords.c daemon/web/passwords.h daemon/web/privileges.c \
	daemon/web/privileges.h daemon/web/reply.c daemon/web/reply.h daemon/web/routes.c \
	daemon/web/routes.h daemon/web/sandbox.c daemon/web/sandbox.h daemon/web/server.c \
	daemon/web/server.h daemon/web/view.c daemon/web/view.h daemon/web/web.c \
	daemon/web/web.h \
	collectors/amdgpu.c collectors/amdgpu_card.c collectors/amdgpu_card.h \
	collectors/amdgpu_files.c collectors/amdgpu_files.h collectors/amdgpu_table.c \
	collectors/amdgpu_table.h collectors/cpu.c collectors/cpumcf.c \
	collectors/cpumcf_alerts.c collectors/cpumcf_alerts.h collectors/cpumcf_facility.c \
	collectors/cpumcf_facility.h collectors/perf.c collectors/perf_powervm.c \
	collectors/perf_powervm.h collectors/ppc_imc.c collectors/registry.c \
	collectors/registry.h collectors/resctrl.c collectors/resctrl_changes.c \
	collectors/resctrl_changes.h collectors/resctrl_fs.c collectors/resctrl_fs.h \
	collectors/resctrl_manager.c collectors/resctrl_manager.h collectors/resctrl_placing.c \
	collectors/resctrl_placing.h collectors/resctrl_scan.c collectors/resctrl_scan.h \
	collectors/resctrl_source.c collectors/resctrl_source.h collectors/resctrl_targets.c \
	collectors/resctrl_targets.h collectors/resctrl_tree.c collectors/resctrl_tree.h \
	collectors/resctrl_visit.c collectors/resctrl_visit.h collectors/soft.c \
	collectors/soft_portable.c collectors/soft_portable.h

PAGE_FILES = page/index.html page/page.css page/page.js
BUILT_SOURCES = page/index.html.inc page/page.css.inc page/page.js.inc

$(BUILT_SOURCES): $(PAGE_FILES)
	$(AM_V_GEN)$(MKDIR_P) page && \
		od -An -v -tx1 $(srcdir)/$(@:.inc=) | sed "s/ \(..\)/'\\\\x\1',/g" >$@

dist_examples_DATA = $(EXAMPLES)
examplesdir = $(pkgdatadir)/examples
EXAMPLES = conf/examples/amdgpu.conf conf/examples/branches.conf conf/examples/caches.conf \
	conf/examples/memory-bandwidth.conf conf/examples/pods.conf conf/examples/power.conf \
	conf/examples/probes.conf conf/examples/resctrl.conf conf/examples/s390.conf \
	conf/examples/services.conf

dist_doc_DATA = README.md LICENSE
manualdir = $(docdir)/docs
dist_manual_DATA = docs/amdgpu.md docs/analysis.md docs/architecture.md docs/compatibility.md \
	docs/configuration.md docs/cpu.md docs/cpumcf.md docs/events.md docs/fleet.md docs/installing.md \
	docs/metrics.md docs/migrating.md docs/new-collector.md docs/openapi.yaml docs/operating.md \
	docs/page.png docs/perf.md docs/performance.md docs/ppc_imc.md docs/resctrl.md docs/security.md \
	docs/service.md docs/soft.md docs/testing.md docs/troubleshooting.md docs/workloads.md
dist_man_MANS = man/pmud.8 man/pmud.conf.5
completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = packaging/completion/pmud
monitoringdir = $(pkgdatadir)/monitoring
dist_monitoring_DATA = monitoring/alerts.yml monitoring/dashboard.json monitoring/prometheus.yml \
	monitoring/rules.yml

EXTRA_DIST = monitoring/rules-test.yml packaging \
	$(PAGE_FILES) bootstrap conf/pmud.conf tests/e2e tests/compat tests/harness tests/lab tests/conftest.py setup.cfg \
	tests/fuzz/corpus tests/fuzz/fuzz.h tests/fuzz/run.sh tests/soak \
	tests/bench/__init__.py tests/bench/__main__.py tests/bench/latencies.py \
	tests/bench/measure.py tests/bench/scale.py tests/bench/versus.py tests/programs/fault.c \
	tests/programs/probed.c systemd/pmud.service.in systemd/sysusers.conf

unitdir = $(prefix)/lib/systemd/system
sysusersdir = $(prefix)/lib/sysusers.d
dropindir = $(pkgdatadir)/systemd
unit_DATA = systemd/pmud.service
dist_unit_DATA = systemd/pmud.socket
sysusers_DATA = systemd/pmud.conf
dist_dropin_DATA = systemd/unprivileged.conf systemd/kernel-log.conf
if HOST_S390
unitdropindir = $(unitdir)/pmud.service.d
unitdropin_DATA = systemd/kernel-log.conf
endif
CLEANFILES = $(check_DATA) $(BUILT_SOURCES) $(unit_DATA) $(sysusers_DATA)

systemd/pmud.service: systemd/pmud.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) systemd && \
		sed 's|@bindir[@]|$(bindir)|' $(srcdir)/systemd/pmud.service.in >$@

systemd/pmud.conf: systemd/sysusers.conf
	$(AM_V_GEN)$(MKDIR_P) systemd && cp $(srcdir)/systemd/sysusers.conf $@

# An operator's file is never overwritten, and never removed once it has been edited.
install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(pkgsysconfdir)/pmud.conf.d"
	test -e "$(DESTDIR)$(pkgsysconfdir)/pmud.conf" || \
		$(INSTALL_DATA) $(srcdir)/conf/pmud.conf "$(DESTDIR)$(pkgsysconfdir)/pmud.conf"

uninstall-local:
	if cmp -s $(srcdir)/conf/pmud.conf "$(DESTDIR)$(pkgsysconfdir)/pmud.conf"; then \
		rm "$(DESTDIR)$(pkgsysconfdir)/pmud.conf"; fi

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -r {} +

check_PROGRAMS = tests/programs/agent tests/programs/confine tests/programs/load
tests_programs_confine_LDADD = $(LOADED_LIBS)
tests_programs_agent_LDADD =
tests_programs_load_LDADD =

# Without CFLAGS, since it runs before a sanitizer has started.
check_DATA = tests/programs/fault.so
tests/programs/fault.so: tests/programs/fault.c
	$(AM_V_CC)$(CC) -D_GNU_SOURCE $(AM_CFLAGS) -O2 -fPIC -shared -o $@ $(srcdir)/tests/programs/fault.c

check_PROGRAMS += tests/bench/bare tests/bench/synthetic
tests_bench_bare_LDADD =

# These take clang; see './bootstrap fuzz'.
EXTRA_PROGRAMS = tests/fuzz/channel tests/fuzz/config tests/fuzz/elf tests/fuzz/events \
	tests/fuzz/expression tests/fuzz/gpu_metrics tests/fuzz/request tests/fuzz/sysfs
fuzzers: $(BUILT_SOURCES)
	$(MAKE) $(AM_MAKEFLAGS) LDFLAGS=-fsanitize=fuzzer $(EXTRA_PROGRAMS)

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/unit
TESTS = tests/unit/unit
tests_unit_unit_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)
tests_unit_unit_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_unit_SOURCES = \
	tests/unit/cgroups.c tests/unit/clients.c tests/unit/encoding.c tests/unit/expression.c \
	tests/unit/naming.c tests/unit/negotiate.c tests/unit/number.c tests/unit/resource.c \
	tests/unit/rmids.c tests/unit/store.c tests/unit/tally.c tests/unit/unit.c \
	tests/unit/unit.h
else
check-local:
	@echo "The unit tests need cmocka; install it and run configure again." >&2; exit 1
endif
