libpmud_a_SOURCES += \
	%D%/alerts.c %D%/alerts.h \
	%D%/cpumcf.c \
	%D%/facility.c %D%/facility.h
