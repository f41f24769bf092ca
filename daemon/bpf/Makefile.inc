libpmud_a_SOURCES += %D%/charge.h %D%/charge_layout.h
EXTRA_DIST += %D%/programs/charge.bpf.c

if HAVE_BPF
libpmud_a_SOURCES += %D%/charge.c
BUILT_SOURCES += %D%/charge.bpf.inc
CLEANFILES += %D%/charge.bpf.o

# -g gives libbpf the maps' definitions. The kernel's own BTF is not used.
%D%/charge.bpf.inc: %D%/programs/charge.bpf.c %D%/charge_layout.h
	$(AM_V_GEN)$(MKDIR_P) %D% && \
		$(CLANG) $(BPF_CFLAGS) $(WERROR) -I$(srcdir)/daemon -fdebug-prefix-map=$(abs_builddir)=. \
		-c $(srcdir)/%D%/programs/charge.bpf.c -o %D%/charge.bpf.o && \
		od -An -v -tx1 %D%/charge.bpf.o | $(AS_ELEMENTS) >$@
else
libpmud_a_SOURCES += %D%/absent.c
endif
