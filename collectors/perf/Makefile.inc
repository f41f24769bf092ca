libpmud_a_SOURCES += \
	%D%/memory.c %D%/memory.h \
	%D%/perf.c %D%/perf.h \
	%D%/powervm.c %D%/powervm.h
