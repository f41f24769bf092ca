libpmud_a_SOURCES += \
	%D%/sandbox.c %D%/sandbox.h \
	%D%/web.c %D%/web.h
