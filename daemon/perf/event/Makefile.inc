libpmud_a_SOURCES += \
	%D%/encoding.c %D%/encoding.h \
	%D%/foreign.c %D%/foreign.h \
	%D%/format.c %D%/format.h \
	%D%/generic.c %D%/generic.h \
	%D%/pmu.c %D%/pmu.h \
	%D%/probe_spec.c \
	%D%/syntax.c %D%/syntax.h \
	%D%/tracefs.c %D%/tracefs.h \
	%D%/vendor.c %D%/vendor.h
