libpmud_a_SOURCES += \
	%D%/cgroups.c %D%/cgroups.h \
	%D%/glob.c %D%/glob.h \
	%D%/target_set.c %D%/target_set.h \
	%D%/tasks.c %D%/tasks.h \
	%D%/workload.c %D%/workload.h
