libpmud_a_SOURCES += \
	%D%/charge.h %D%/charge_layout.h \
	%D%/explain.c %D%/explain.h \
	%D%/tracer.h %D%/trace_layout.h
bpf_headers = %D%/programs/common.h %D%/programs/operands.h
EXTRA_DIST += %D%/programs/charge.bpf.c %D%/programs/trace.bpf.c $(bpf_headers)

if HAVE_BPF
libpmud_a_SOURCES += %D%/charge.c %D%/library.c %D%/library.h %D%/tracer.c
BUILT_SOURCES += %D%/charge.bpf.inc %D%/trace.bpf.inc
CLEANFILES += %D%/charge.bpf.o %D%/trace.bpf.o

%D%/charge.bpf.inc: %D%/programs/charge.bpf.c
%D%/trace.bpf.inc: %D%/programs/trace.bpf.c %D%/trace_layout.h

# -g gives libbpf the maps' definitions. The kernel's own BTF is not used, nor is the DWARF.
%D%/charge.bpf.inc %D%/trace.bpf.inc: %D%/charge_layout.h $(bpf_headers)
	$(AM_V_GEN)$(MKDIR_P) %D% && name=$$(basename $@ .inc) && \
		$(CLANG) $(BPF_CFLAGS) $(WERROR) -I$(srcdir)/daemon -fdebug-prefix-map=$(abs_builddir)=. \
		-c $(srcdir)/%D%/programs/$$name.c -o %D%/$$name.o && \
		od -An -v -tx1 %D%/$$name.o | $(AS_ELEMENTS) >$@
else
libpmud_a_SOURCES += %D%/absent.c
endif
