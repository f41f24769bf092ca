dist_examples_DATA = $(EXAMPLES)
examplesdir = $(pkgdatadir)/examples
EXAMPLES = conf/examples/amdgpu.conf conf/examples/branches.conf conf/examples/caches.conf \
	conf/examples/docker.conf conf/examples/memory-bandwidth.conf conf/examples/pods.conf conf/examples/power.conf \
	conf/examples/probes.conf conf/examples/resctrl.conf conf/examples/s390.conf \
	conf/examples/services.conf conf/examples/slurm.conf conf/examples/topdown.conf \
	conf/examples/trace.conf

monitoringdir = $(pkgdatadir)/monitoring
dist_monitoring_DATA = conf/monitoring/alerts.yml conf/monitoring/dashboard.json \
	conf/monitoring/prometheus.yml conf/monitoring/rules.yml

EXTRA_DIST += conf/monitoring/rules-test.yml conf/pmud.conf

# An operator's file is never overwritten, and never removed once it has been edited.
install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(pkgsysconfdir)/pmud.conf.d"
	test -e "$(DESTDIR)$(pkgsysconfdir)/pmud.conf" || \
		$(INSTALL_DATA) $(srcdir)/conf/pmud.conf "$(DESTDIR)$(pkgsysconfdir)/pmud.conf"

uninstall-local:
	if cmp -s $(srcdir)/conf/pmud.conf "$(DESTDIR)$(pkgsysconfdir)/pmud.conf"; then \
		rm "$(DESTDIR)$(pkgsysconfdir)/pmud.conf"; fi
