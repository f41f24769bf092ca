libpmud_a_SOURCES += \
	%D%/buckets.c %D%/buckets.h \
	%D%/counters.c %D%/counters.h \
	%D%/exposition.c %D%/exposition.h \
	%D%/formats.c %D%/formats.h \
	%D%/number.c %D%/number.h \
	%D%/protobuf.c %D%/protobuf.h \
	%D%/view.c %D%/view.h \
	%D%/wire.h
