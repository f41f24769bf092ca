libpmud_a_SOURCES += \
	%D%/portable.c %D%/portable.h \
	%D%/soft.c
