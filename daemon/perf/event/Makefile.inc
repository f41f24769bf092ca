libpmud_a_SOURCES += \
	%D%/encoding.c %D%/encoding.h \
	%D%/foreign.c %D%/foreign.h \
	%D%/format.c %D%/format.h \
	%D%/generic.c %D%/generic.h \
	%D%/perf_list.c %D%/perf_list.h \
	%D%/pmu.c %D%/pmu.h \
	%D%/probe_spec.c \
	%D%/syntax.c %D%/syntax.h \
	%D%/table.c %D%/table.h \
	%D%/tracefs.c %D%/tracefs.h \
	%D%/vendor.c %D%/vendor.h
