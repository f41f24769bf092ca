libpmud_a_SOURCES += \
	%D%/analysis.c %D%/analysis.h \
	%D%/analysis_check.c \
	%D%/check.c %D%/check.h \
	%D%/collector.h \
	%D%/events.c %D%/events.h \
	%D%/ledger.c %D%/ledger.h \
	%D%/machine.c %D%/machine.h \
	%D%/polled.c %D%/polled.h \
	%D%/resource.c %D%/resource.h \
	%D%/sampler.c %D%/sampler.h \
	%D%/section.c %D%/section.h \
	%D%/skipped.c %D%/skipped.h
