libpmud_a_SOURCES += \
	%D%/buffer.c %D%/buffer.h \
	%D%/cpuset.c %D%/cpuset.h \
	%D%/duration.c %D%/duration.h \
	%D%/error.c %D%/error.h \
	%D%/failure.c %D%/failure.h \
	%D%/file.c %D%/file.h \
	%D%/index.c %D%/index.h \
	%D%/json.c %D%/json.h \
	%D%/library.c %D%/library.h \
	%D%/log.c %D%/log.h \
	%D%/macro.c %D%/macro.h \
	%D%/signals.c %D%/signals.h \
	%D%/text.c %D%/text.h \
	%D%/timer.c %D%/timer.h \
	%D%/worker.c %D%/worker.h
