libpmud_a_SOURCES += \
	%D%/cgroup_watch.c %D%/cgroup_watch.h \
	%D%/cgroups.c %D%/cgroups.h \
	%D%/glob.c %D%/glob.h \
	%D%/selection.c %D%/selection.h \
	%D%/target_set.c %D%/target_set.h \
	%D%/tasks.c %D%/tasks.h \
	%D%/workload.c %D%/workload.h
