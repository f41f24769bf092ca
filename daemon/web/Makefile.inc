libpmud_a_SOURCES += \
	%D%/privileges.c %D%/privileges.h \
	%D%/sandbox.c %D%/sandbox.h \
	%D%/web.c %D%/web.h
