libpmud_a_SOURCES += \
	%D%/budget.c %D%/budget.h \
	%D%/code.c %D%/code.h \
	%D%/counter.c %D%/counter.h \
	%D%/diagnose.c %D%/diagnose.h \
	%D%/group.c %D%/group.h \
	%D%/opener.c \
	%D%/opening.c %D%/opening.h \
	%D%/syscall.c %D%/syscall.h
