libpmud_a_SOURCES += \
	%D%/fs.c %D%/fs.h \
	%D%/manager.c \
	%D%/monitor.c %D%/monitor.h \
	%D%/placing.c %D%/placing.h \
	%D%/resctrl.c \
	%D%/scan.c %D%/scan.h \
	%D%/tree.c %D%/tree.h \
	%D%/visit.c %D%/visit.h
