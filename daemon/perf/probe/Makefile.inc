libpmud_a_SOURCES += \
	%D%/executable.c %D%/executable.h \
	%D%/probed_file.c %D%/probed_file.h
