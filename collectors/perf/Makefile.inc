libpmud_a_SOURCES += \
	%D%/perf.c \
	%D%/powervm.c %D%/powervm.h
