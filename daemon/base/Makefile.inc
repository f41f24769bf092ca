libpmud_a_SOURCES += \
	%D%/buffer.c %D%/buffer.h \
	%D%/cpuset.c %D%/cpuset.h \
	%D%/duration.c %D%/duration.h \
	%D%/failure.c %D%/failure.h \
	%D%/file.c %D%/file.h \
	%D%/index.c %D%/index.h \
	%D%/json.c %D%/json.h \
	%D%/library.c %D%/library.h \
	%D%/log.c %D%/log.h \
	%D%/loop.c %D%/loop.h \
	%D%/macro.c %D%/macro.h \
	%D%/text.c %D%/text.h \
	%D%/worker.c %D%/worker.h
