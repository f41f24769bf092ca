libpmud_a_SOURCES += \
	%D%/by_workload.c %D%/by_workload.h \
	%D%/components.c %D%/components.h \
	%D%/cpu_map.c %D%/cpu_map.h \
	%D%/driver.h \
	%D%/fitting.c %D%/fitting.h \
	%D%/groups.c %D%/groups.h \
	%D%/plan.c %D%/plan.h \
	%D%/planner.c \
	%D%/repeats.c %D%/repeats.h \
	%D%/resolve_probe.c \
	%D%/resolve_sysfs.c \
	%D%/routing.c %D%/routing.h \
	%D%/topology.c %D%/topology.h \
	%D%/written_events.c %D%/written_events.h
