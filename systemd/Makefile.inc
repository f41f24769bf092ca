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
EXTRA_DIST += systemd/pmud.service.in systemd/sysusers.conf
CLEANFILES += $(unit_DATA) $(sysusers_DATA)

systemd/pmud.service: systemd/pmud.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) systemd && \
		sed 's|@bindir[@]|$(bindir)|' $(srcdir)/systemd/pmud.service.in >$@

systemd/pmud.conf: systemd/sysusers.conf
	$(AM_V_GEN)$(MKDIR_P) systemd && cp $(srcdir)/systemd/sysusers.conf $@
