libpmud_a_SOURCES += \
	%D%/by_workload.c %D%/by_workload.h \
	%D%/cpu_map.c %D%/cpu_map.h \
	%D%/driver.h \
	%D%/plan.c %D%/plan.h \
	%D%/planner.c \
	%D%/resolve_probe.c \
	%D%/resolve_sysfs.c \
	%D%/topology.c %D%/topology.h \
	%D%/written_events.c %D%/written_events.h
