libpmud_a_SOURCES += \
	%D%/cpu_map.c %D%/cpu_map.h \
	%D%/driver.h \
	%D%/plan.c %D%/plan.h \
	%D%/plan_check.c \
	%D%/plan_succession.c \
	%D%/plan_tidy.c \
	%D%/resolve_probe.c %D%/resolve_probe.h \
	%D%/resolve_sysfs.c
