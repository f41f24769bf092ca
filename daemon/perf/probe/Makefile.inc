libpmud_a_SOURCES += \
	%D%/arguments.c %D%/arguments.h \
	%D%/executable.c %D%/executable.h \
	%D%/locate.c %D%/locate.h \
	%D%/probed_file.c %D%/probed_file.h
