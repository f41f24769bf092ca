libpmud_a_SOURCES += \
	%D%/buckets.c %D%/buckets.h \
	%D%/counters.c %D%/counters.h \
	%D%/exposition.c %D%/exposition.h \
	%D%/number.c %D%/number.h \
	%D%/view.c %D%/view.h
